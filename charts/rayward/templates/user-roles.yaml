{{- /*
Roles to bind people to. KubeRay's chart has these, and an upgrade must not take them from those who are bound.
Their names are fixed, so a second release leaves them to the first.
*/}}
{{- if and .Values.rbacEnable (not .Values.singleNamespaceInstall) }}
{{- range $kind := list "rayjob" "raycronjob" "rayservice" }}
{{- range $role, $verbs := dict "viewer" "get, list, watch" "editor" "get, list, watch, create, update, patch, delete" }}
{{- $name := printf "%s-%s-role" $kind $role }}
{{- if not (include "rayward.isForeign" (list $ "rbac.authorization.k8s.io/v1" "ClusterRole" $name)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "rayward.metadata" (list $ $name "") | nindent 2 }}
rules:
  - {apiGroups: [ray.io], resources: [{{ $kind }}s], verbs: [{{ $verbs }}]}
  - {apiGroups: [ray.io], resources: [{{ $kind }}s/status], verbs: [get]}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
