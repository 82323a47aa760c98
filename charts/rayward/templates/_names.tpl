{{/*
A Deployment's selector cannot change, so for any values these names must come out as in KubeRay's chart.
*/}}

{{- define "rayward.name" -}}
{{ .Values.nameOverride | default "kuberay-operator" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "rayward.fullname" -}}
{{- $name := .Values.nameOverride | default "kuberay-operator" }}
{{- $derived := contains $name .Release.Name | ternary .Release.Name (print .Release.Name "-" $name) }}
{{- .Values.fullnameOverride | default $derived | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "rayward.account" -}}
{{ .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "rayward.fullname" .) "default") }}
{{- end }}

{{- define "rayward.webhookName" -}}
{{ include "rayward.fullname" . | trunc 55 | trimSuffix "-" }}-webhook
{{- end }}

{{- define "rayward.selector" -}}
app.kubernetes.io/name: {{ include "rayward.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "rayward.labels" -}}
{{ include "rayward.selector" . }}
app.kubernetes.io/part-of: rayward
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ print .Chart.Name "-" .Chart.Version | replace "+" "_" | quote }}
{{- end }}

{{/* Takes the root context, a name, and a namespace or "" for none. */}}
{{- define "rayward.metadata" -}}
{{- $root := index . 0 -}}
name: {{ index . 1 | quote }}
{{- with index . 2 }}
namespace: {{ quote . }}
{{- end }}
labels: {{- include "rayward.labels" $root | nindent 2 }}
{{- end }}
