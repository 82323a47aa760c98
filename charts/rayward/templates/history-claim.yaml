{{- with include "rayward.historyClaim" . }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "rayward.metadata" (list $ (include "rayward.historyName" $) $.Release.Namespace) | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: {{ . }}
  {{- with $.Values.history.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
