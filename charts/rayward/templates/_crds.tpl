{{/*
The CRDs are templates, because Helm never upgrades what is in crds/. Helm refuses a whole release if one of its objects
exists and is not the release's own, and KubeRay's CRDs are nobody's. So those are left out until the user adopts them.
*/}}

{{- define "rayward.wantsCrds" -}}
{{ if ne (toString (.Values.crds).enabled) "false" }}true{{ end }}
{{- end }}

{{/* The names of the CRDs that are left out, separated by spaces. */}}
{{- define "rayward.foreignCrds" -}}
{{- $foreign := list }}
{{- if and (include "rayward.wantsCrds" .) (not (.Values.crds).adopt) }}
{{- range $path, $_ := .Files.Glob "generated/*.json" }}
{{- $name := base $path | trimSuffix ".json" }}
{{- if include "rayward.isForeign" (list $ "apiextensions.k8s.io/v1" "CustomResourceDefinition" $name) }}
{{- $foreign = append $foreign $name }}
{{- end }}
{{- end }}
{{- end }}
{{- join " " $foreign }}
{{- end }}
