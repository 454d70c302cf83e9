{{- define "wocbots.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "wocbots.labels" -}}
{{ include "wocbots.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/*
The pods, and their disruption budget. The chart defines three templates: NAME.container has the container's
arguments, ports and probes, and NAME.mounts and NAME.volumes have any further volumes.
*/}}
{{- define "wocbots.workload" -}}
{{- $database := .Values.database }}
{{- if and (not $database.url) (gt (int .Values.replicas) 1) }}
{{- fail "Several replicas share their records in PostgreSQL. Set database.url, or set replicas to 1 to keep the records in a volume." }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "wocbots.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ .Release.Name }}-all
  podManagementPolicy: Parallel # They start together. An upgrade still replaces one at a time.
  minReadySeconds: 5
  selector:
    matchLabels: {{- include "wocbots.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "wocbots.labels" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # A Service named wocbots-... would set variables that are read as flags.
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "wocbots.selector" $ | nindent 14 }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: wocbots
          image: {{ required "Set image to the name and tag under which your cluster can pull it." .Values.image | quote }}
          {{- include (print .Chart.Name ".container") . | trim | nindent 10 }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            {{- with $database.passwordSecret }}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: { name: {{ quote . }}, key: password }
            {{- end }}
            {{- if $database.caSecret }}
            - { name: PGSSLROOTCERT, value: /database/ca.crt }
            {{- end }}
            {{- range $name, $value := .Values.env }}
            - { name: {{ quote $name }}, value: {{ quote $value }} }
            {{- end }}
          envFrom: {{- toYaml .Values.envFrom | nindent 12 }}
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            - { name: certs, mountPath: /certs, readOnly: true }
            {{- if not $database.url }}
            - { name: state, mountPath: /state }
            {{- end }}
            {{- if $database.caSecret }}
            - { name: database, mountPath: /database, readOnly: true }
            {{- end }}
            {{- include (print .Chart.Name ".mounts") . | trim | nindent 12 }}
      volumes:
        - { name: tmp, emptyDir: {} }
        - name: certs
          secret:
            secretName: {{ required "Set certsSecret to a Secret that holds ca.pem, cert.pem and key.pem." .Values.certsSecret | quote }}
            defaultMode: 0440
        {{- with $database.caSecret }}
        - name: database
          secret:
            secretName: {{ quote . }}
            items: [{ key: ca.crt, path: ca.crt }] # An authority's Secret may hold its key too.
        {{- end }}
        {{- include (print .Chart.Name ".volumes") . | trim | nindent 8 }}
  {{- if not $database.url }}
  volumeClaimTemplates:
    - metadata: { name: state }
      spec: {{- toYaml .Values.volumeClaim | nindent 8 }}
  {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "wocbots.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "wocbots.selector" . | nindent 6 }}
{{- end }}
