apiVersion: v1
kind: Service
metadata: {{- include "rayward.metadata" (list . (include "rayward.fullname" .) .Release.Namespace) | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "rayward.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http, protocol: TCP}
