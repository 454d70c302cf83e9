{{- define "wocbots-party.container" }}
args:
  - serve
  - agent
  - {{ required "Set data.source to the party's file, such as /data/bank.csv, or to its database." .Values.data.source | print "--data=" | quote }}
  - {{ required "Set data.id to the column of ids." .Values.data.id | print "--id=" | quote }}
  - {{ print "--state=" (.Values.database.url | default "/state") | quote }}
  {{- range .Values.join }}
  - {{ print "--join=" . | quote }}
  {{- else }}
  {{- fail "Set join to a list of the aggregators' addresses, such as [crowd-all:50051]." }}
  {{- end }}
  {{- range .Values.flags }}
  - {{ quote . }}
  {{- end }}
{{- $check := list "sh" "-c" "test -S $WOCBOTS_AGENT_HEALTH_SOCKET && exec wocbots health unix:$WOCBOTS_AGENT_HEALTH_SOCKET" | toJson }}
# A node opens no port. It is healthy while it is joined, and is restarted after ten minutes with no aggregator.
startupProbe:
  exec: { command: {{ $check }} }
  periodSeconds: 2
  timeoutSeconds: 20
  failureThreshold: 300
livenessProbe:
  exec: { command: {{ $check }} }
  periodSeconds: 60
  timeoutSeconds: 20
  failureThreshold: 10
readinessProbe:
  exec: { command: {{ $check }} }
  periodSeconds: 15
  timeoutSeconds: 20
  failureThreshold: 2
{{- end }}

{{- define "wocbots-party.mounts" }}
{{- if .Values.data.volume }}
- { name: data, mountPath: /data, readOnly: true }
{{- end }}
{{- end }}

{{- define "wocbots-party.volumes" }}
{{- with .Values.data.volume }}
- name: data
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- include "wocbots.workload" . }}
