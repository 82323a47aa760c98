{{- define "rayward.historyName" -}}
{{ include "rayward.fullname" . | trunc 55 | trimSuffix "-" }}-history
{{- end }}

{{/* The size of the claim, or nothing if there is none. */}}
{{- define "rayward.historyClaim" -}}
{{ with (.Values.history).persistence }}{{ if .enabled }}{{ .size | default "10Gi" }}{{ end }}{{ end }}
{{- end }}

{{- define "rayward.historyStore" -}}
{{ if include "rayward.historyClaim" . }}file:///var/lib/rayward/history{{ else }}{{ (.Values.history).store | default "" }}{{ end }}
{{- end }}

{{- define "rayward.servesHistory" -}}
{{- $mayBeClusterWide := and .Values.rbacEnable (not .Values.singleNamespaceInstall) }}
{{- if and (include "rayward.historyStore" .) (ne (toString (.Values.history).serve) "false") $mayBeClusterWide }}true{{ end }}
{{- end }}

{{/* A list, as JSON. */}}
{{- define "rayward.historyArgs" -}}
{{- $args := list }}
{{- $maxSize := (.Values.history).maxSize }}
{{- with include "rayward.historyClaim" . }}
{{- if $.Values.history.store }}
{{- fail "only one of history.store and history.persistence.enabled may be set" }}
{{- else if include "rayward.hasStandby" $ }}
{{- fail "history.persistence.enabled needs one replica and strategy.type Recreate, since one pod has the volume: for more, set history.store to a bucket" }}
{{- end }}
{{- $mebibytes := mul (regexFind "^[0-9]+" . | int) (get (dict "Mi" 1 "Gi" 1024 "Ti" 1048576) (trunc -2 .)) }}
{{- $maxSize = $maxSize | default (printf "%dMi" (div (mul $mebibytes 4) 5 | max 1)) }}
{{- end }}
{{- with include "rayward.historyStore" . }}
{{- $address := empty (include "rayward.servesHistory" $) | ternary "" ":8083" }}
{{- range $flag, $value := dict "store" . "retention" $.Values.history.retention "max-size" $maxSize "max-log-size" $.Values.history.maxLogSize "bind-address" $address }}
{{- if $value }}
{{- $args = append $args (printf "--history-%s=%s" $flag $value) }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $args }}
{{- end }}
