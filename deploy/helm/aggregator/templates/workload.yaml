{{- define "wocbots-aggregator.container" }}
{{- $https := .Values.https }}
{{- if eq (empty $https.secret) (not $https.behindProxy) }}
{{- fail "Set either https.secret to a TLS Secret for the HTTP API, or https.behindProxy to true if a proxy does the HTTPS." }}
{{- end }}
{{- $scheme := ternary "HTTP" "HTTPS" $https.behindProxy }}
args:
  - serve
  - aggregator
  - {{ print "--crowd=" (.Values.database.url | default "/state/main.crowd") | quote }}
  - --listen=0.0.0.0:50051
  - --http=0.0.0.0:8443
  {{- if $https.secret }}
  - --https-cert=/https/tls.crt
  - --https-key=/https/tls.key
  {{- else }}
  - --behind-proxy
  {{- end }}
  {{- range .Values.flags }}
  - {{ quote . }}
  {{- end }}
ports:
  - { name: grpc, containerPort: 50051 }
  - { name: api, containerPort: 8443 }
# The health check fails while the database is down, and a restart would not help then. So liveness asks for a page.
startupProbe:
  httpGet: { port: api, path: /openapi.json, scheme: {{ $scheme }} }
  periodSeconds: 1
  timeoutSeconds: 10
  failureThreshold: 600
livenessProbe:
  httpGet: { port: api, path: /openapi.json, scheme: {{ $scheme }} }
  timeoutSeconds: 10
  failureThreshold: 6
readinessProbe:
  httpGet: { port: api, path: /v1/health, scheme: {{ $scheme }} }
  periodSeconds: 2
  timeoutSeconds: 5
# It goes on answering until every machine has heard that it is leaving the Service.
lifecycle:
  preStop:
    sleep: { seconds: 5 }
{{- end }}

{{- define "wocbots-aggregator.mounts" }}
{{- if .Values.https.secret }}
- { name: https, mountPath: /https, readOnly: true }
{{- end }}
{{- end }}

{{- define "wocbots-aggregator.volumes" }}
{{- with .Values.https.secret }}
- name: https
  secret: { secretName: {{ quote . }}, defaultMode: 0440 }
{{- end }}
{{- end }}

{{- include "wocbots.workload" . }}
