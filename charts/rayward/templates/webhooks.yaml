{{- if include "rayward.hasWebhooks" . }}
{{- $name := include "rayward.webhookName" . }}
{{- $namespace := .Release.Namespace }}
{{- $webhooks := .Values.webhooks }}
{{- if ne (empty $webhooks.secretName) (empty $webhooks.caBundle) }}
{{- fail "webhooks.secretName and webhooks.caBundle go together: set both, or neither to use cert-manager" }}
{{- end }}
apiVersion: v1
kind: Service
metadata: {{- include "rayward.metadata" (list . $name $namespace) | nindent 2 }}
spec:
  {{- if not (include "rayward.hasStandby" .) }}
  {{- /* The webhooks need no cache. One namespace that cannot be watched must not block the writes in all the others. */}}
  publishNotReadyAddresses: true
  {{- end }}
  selector: {{- include "rayward.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook, protocol: TCP}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "rayward.metadata" (list . (print $name "." $namespace) "") | nindent 2 }}
  {{- if not $webhooks.secretName }}
  annotations:
    cert-manager.io/inject-ca-from: {{ print $namespace "/" $name | quote }}
  {{- end }}
webhooks:
  {{- range $kind := list "raycluster" "rayjob" "raycronjob" "rayservice" }}
  - name: {{ $kind }}.validate.ray.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ $webhooks.failurePolicy | default "Fail" }}
    rules:
      - {apiGroups: [ray.io], apiVersions: [v1], resources: [{{ $kind }}s], operations: [CREATE, UPDATE]}
    {{- with include "rayward.namespaces" $ }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ splitList "," . | toJson }}}
    {{- end }}
    clientConfig:
      service: {namespace: {{ quote $namespace }}, name: {{ quote $name }}, path: /validate-ray-io-v1-{{ $kind }}}
      {{- with $webhooks.caBundle }}
      caBundle: {{ b64enc . }}
      {{- end }}
  {{- end }}
{{- if not $webhooks.secretName }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "rayward.metadata" (list . $name $namespace) | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "rayward.metadata" (list . $name $namespace) | nindent 2 }}
spec:
  secretName: {{ quote $name }}
  dnsNames: [{{ printf "%s.%s.svc" $name $namespace | quote }}]
  issuerRef: {kind: Issuer, name: {{ quote $name }}}
{{- end }}
{{- end }}
