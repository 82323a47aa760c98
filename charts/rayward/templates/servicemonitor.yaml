{{- $monitor := (.Values.metrics).serviceMonitor | default dict }}
{{- if $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "rayward.fullname" . | quote }}
  namespace: {{ $monitor.namespace | default .Release.Namespace | quote }}
  labels: {{- mergeOverwrite (include "rayward.labels" . | fromYaml) ($monitor.additionalLabels | default dict) | toYaml | nindent 4 }}
spec:
  namespaceSelector:
    matchNames: [{{ quote .Release.Namespace }}]
  selector:
    matchLabels: {{- include "rayward.selector" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      {{- pick $monitor "interval" "honorLabels" | toYaml | nindent 6 }}
{{- end }}
