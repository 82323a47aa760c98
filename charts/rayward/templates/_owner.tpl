{{/*
Whether a cluster-wide object exists and is not this release's. Without a cluster to ask, none is.
Takes the root context, an API version, a kind and a name.
*/}}
{{- define "rayward.isForeign" -}}
{{- $own := (index . 0).Release }}
{{- with lookup (index . 1) (index . 2) "" (index . 3) }}
{{- $release := dig "metadata" "annotations" "meta.helm.sh/release-name" "" . }}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" . }}
{{- if or (ne $release $own.Name) (ne $namespace $own.Namespace) }}true{{ end }}
{{- end }}
{{- end }}
