{{/*
The CRDs are templates, because Helm never upgrades what is in crds/. Helm refuses a whole release if one of its objects
exists and is not the release's own, and KubeRay's CRDs are nobody's. So those are left out until the user adopts them.
*/}}

{{- define "rayward.wantsCrds" -}}
{{ if ne (toString (.Values.crds).enabled) "false" }}true{{ end }}
{{- end }}

{{/* The names of the CRDs that are left out, separated by spaces. Without a cluster to ask, there are none. */}}
{{- define "rayward.foreignCrds" -}}
{{- $foreign := list }}
{{- if and (include "rayward.wantsCrds" .) (not (.Values.crds).adopt) }}
{{- range $path, $_ := .Files.Glob "generated/*.json" }}
{{- $name := base $path | trimSuffix ".json" }}
{{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name }}
{{- $release := dig "metadata" "annotations" "meta.helm.sh/release-name" "" . }}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" . }}
{{- if or (ne $release $.Release.Name) (ne $namespace $.Release.Namespace) }}
{{- $foreign = append $foreign $name }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- join " " $foreign }}
{{- end }}
