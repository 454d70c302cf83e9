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
{{- $socket := "$WOCBOTS_AGENT_HEALTH_SOCKET" }}
{{- $ask := "import pathlib, sys, wocbots.rpc.health_socket as node; node.trouble_at(pathlib.Path(sys.argv[1]), 15)" }}
{{- $answers := list "sh" "-c" (printf "test -S %s && exec python -c '%s' %s" $socket $ask $socket) | toJson }}
# A node opens no port, so it is asked at its socket. It is alive if it answers at all, since a restart would not
# bring back its aggregator or its database. It is ready while it is joined and can serve.
startupProbe:
  exec: { command: {{ $answers }} }
  periodSeconds: 2
  timeoutSeconds: 20
  failureThreshold: 900
livenessProbe:
  exec: { command: {{ $answers }} }
  periodSeconds: 60
  timeoutSeconds: 20
  failureThreshold: 5
readinessProbe:
  exec: { command: [sh, -c, "exec wocbots health unix:{{ $socket }}"] }
  periodSeconds: 10
  timeoutSeconds: 20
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
