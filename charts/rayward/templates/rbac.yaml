{{- if .Values.rbacEnable }}
{{- $name := include "rayward.fullname" . }}
{{- $rules := include "rayward.rules" . }}
{{- if not .Values.singleNamespaceInstall }}
{{- include "rayward.grant" (list . $name "" $rules) }}
{{- else if .Values.crNamespacedRbacEnable }}
{{- range include "rayward.namespaces" . | splitList "," }}
{{- include "rayward.grant" (list $ $name . $rules) }}
{{- end }}
{{- end }}
{{- if include "rayward.elects" . }}
{{- include "rayward.grant" (list . (print $name "-leader-election") .Release.Namespace (include "rayward.leaseRules" .)) }}
{{- end }}
{{- end }}
