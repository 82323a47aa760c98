{{- if (.Values.configuration).enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ print (include "rayward.fullname" .) "-config" | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- mergeOverwrite (include "rayward.labels" . | fromYaml) (.Values.labels | default dict) | toYaml | nindent 4 }}
data:
  config.yaml: | {{- include "rayward.configuration" . | nindent 4 }}
{{- end }}
