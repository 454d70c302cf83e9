# For applications and operators. It leads to any aggregator that is ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "wocbots.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "wocbots.selector" . | nindent 4 }}
  ports:
    - { name: grpc, port: 50051, targetPort: grpc, appProtocol: tcp }
    - { name: api, port: 8443, targetPort: api, appProtocol: {{ ternary "http" "https" .Values.https.behindProxy }} }
---
# For nodes in this cluster. Its name has every aggregator's address.
# A new aggregator is not ready until the nodes have joined it, so they must be able to find it before then.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-all
  labels: {{- include "wocbots.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "wocbots.selector" . | nindent 4 }}
  ports:
    - { name: grpc, port: 50051, targetPort: grpc, appProtocol: tcp }
{{- range until (int .Values.replicas) }}
---
# For nodes outside this cluster, which need an address for each aggregator.
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}-{{ . }}
  labels: {{- include "wocbots.labels" $ | nindent 4 }}
  annotations: {{- toYaml $.Values.partyServices.annotations | nindent 4 }}
spec:
  type: {{ $.Values.partyServices.type }}
  publishNotReadyAddresses: true
  selector:
    statefulset.kubernetes.io/pod-name: {{ $.Release.Name }}-{{ . }}
  ports:
    - { name: grpc, port: 50051, targetPort: grpc, appProtocol: tcp }
{{- end }}
