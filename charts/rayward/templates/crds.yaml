{{- if include "rayward.wantsCrds" . }}
{{- $foreign := include "rayward.foreignCrds" . | splitList " " }}
{{- range $path, $_ := .Files.Glob "generated/*.json" }}
{{- if not (has (base $path | trimSuffix ".json") $foreign) }}
---
{{ $.Files.Get $path | fromJson | toYaml }}
{{- end }}
{{- end }}
{{- end }}
