{{/*
What the values mean for the operator. `helm upgrade --reuse-values` of a KubeRay release brings that chart's defaults
in place of ours, so no template may count on an added value being there.
*/}}

{{- define "rayward.image" -}}
{{- $image := .Values.image }}
{{- $tag := $image.tag | default .Chart.AppVersion | include "rayward.text" }}
{{- if not $image.repository }}
{{- fail "image.repository must be set: Rayward has no published image. Build one from its Containerfile, push it to your registry, and pass --set image.repository=REPOSITORY --set image.tag=TAG" }}
{{- else if hasSuffix "kuberay/operator" $image.repository }}
{{- fail (printf "image.repository is %s, which is KubeRay's image: set it and image.tag to your image of Rayward" $image.repository) }}
{{- else if $image.digest }}
{{- print $image.repository "@" $image.digest }}
{{- else if eq $tag "v1.7.0" }}
{{- fail "image.tag is v1.7.0, which is KubeRay's version: set it to the tag of your image of Rayward" }}
{{- else }}
{{- print $image.repository ":" $tag }}
{{- end }}
{{- end }}

{{/* Separated by commas, and empty for all. */}}
{{- define "rayward.namespaces" -}}
{{- $given := .Values.watchNamespace | default list | join "," }}
{{- $names := $given | nospace | splitList "," | compact | uniq }}
{{- if and .Values.watchNamespace (not $names) }}
{{- fail "watchNamespace names no namespace: leave it out to watch all" }}
{{- end }}
{{- join "," $names | default (.Values.singleNamespaceInstall | ternary .Release.Namespace "") }}
{{- end }}

{{/* The operator elects a leader unless told not to. */}}
{{- define "rayward.elects" -}}
{{ if ne (toString .Values.leaderElectionEnabled) "false" }}true{{ end }}
{{- end }}

{{/* Whether two pods can run at once. */}}
{{- define "rayward.hasStandby" -}}
{{ if or (gt (int .Values.replicas) 1) (eq ((.Values.strategy).type | toString) "RollingUpdate") }}true{{ end }}
{{- end }}

{{- define "rayward.hasWebhooks" -}}
{{ if (.Values.webhooks).enabled }}true{{ end }}
{{- end }}

{{- define "rayward.logFile" -}}
{{ with .Values.logging }}{{ if and .baseDir .fileName }}{{ .baseDir }}/{{ .fileName }}{{ end }}{{ end }}
{{- end }}

{{/* The settings that go into the configuration file if there is one, and into flags otherwise. */}}
{{- define "rayward.settings" -}}
{{- with include "rayward.namespaces" . }}
watchNamespace: {{ quote . }}
{{- end }}
enableLeaderElection: {{ not (empty (include "rayward.elects" .)) }}
{{- if .Values.useKubernetesProxy }}
useKubernetesProxy: true
{{- end }}
{{- with (.Values.batchScheduler).name }}
batchScheduler: {{ quote . }}
{{- end }}
{{- if (.Values.batchScheduler).enabled }}
enableBatchScheduler: true
{{- end }}
{{- with .Values.reconcileConcurrency }}
reconcileConcurrency: {{ int . }}
{{- end }}
{{- range $key, $number := pick (.Values.kubeClient | default dict) "qps" "burst" }}
{{ $key }}: {{ float64 $number | toJson }}
{{- end }}
enableMetrics: {{ not (empty (.Values.metrics).enabled) }}
{{- with include "rayward.logFile" . }}
logFile: {{ quote . }}
{{- end }}
{{- with (.Values.logging).stdoutEncoder }}
logStdoutEncoder: {{ quote . }}
{{- end }}
{{- with (.Values.logging).fileEncoder }}
logFileEncoder: {{ quote . }}
{{- end }}
{{- end }}

{{- define "rayward.configuration" -}}
apiVersion: config.ray.io/v1alpha1
kind: Configuration
{{- include "rayward.settings" . }}
{{ pick .Values.configuration "defaultContainerEnvs" "defaultPodAnnotations" "defaultPodLabels" "headSidecarContainers" "workerSidecarContainers" | toYaml }}
{{- end }}

{{/* A value in a flag or a tag. Helm reads every number as a float, and would print a large one with an exponent. */}}
{{- define "rayward.text" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{- define "rayward.args" -}}
{{- $args := list }}
{{- if (.Values.configuration).enabled }}
{{- $args = append $args "--config=/etc/kuberay/config.yaml" }}
{{- else }}
{{- range $key, $value := include "rayward.settings" . | fromYaml }}
{{- $flag := eq $key "logFile" | ternary "log-file-path" (kebabcase $key) }}
{{- $args = append $args (printf "--%s=%s" $flag (include "rayward.text" $value)) }}
{{- end }}
{{- end }}
{{- $gates := list }}
{{- range .Values.featureGates }}
{{- $gates = append $gates (printf "%s=%t" .name .enabled) }}
{{- end }}
{{- with $gates }}
{{- $args = append $args (print "--feature-gates=" (join "," .)) }}
{{- end }}
{{- with .Values.leaderElectionId }}
{{- $args = append $args (print "--leader-election-id=" .) }}
{{- end }}
{{- range $name, $value := .Values.defaultOptions }}
{{- $args = append $args (printf "--default-option=%s=%s" $name (include "rayward.text" $value)) }}
{{- end }}
{{- concat $args (include "rayward.historyArgs" . | fromJsonArray) (.Values.extraArgs | default list) | toYaml }}
{{- end }}

{{/* Refuses values with which the operator would not start, or two would act at once. */}}
{{- define "rayward.check" -}}
{{- $known := (.Files.Get "generated/operator.yaml" | fromYaml).gates }}
{{- $schedulers := list (.Values.batchScheduler).name (.Values.batchScheduler).enabled }}
{{- range .Values.featureGates }}
{{- if not (hasKey $known .name) }}
{{- fail (printf "featureGates: there is no gate %q; the gates are %s" .name (keys $known | sortAlpha | join ", ")) }}
{{- end }}
{{- $schedulers = append $schedulers (and (eq .name "KubernetesWAS") .enabled) }}
{{- end }}
{{- if gt (len (compact $schedulers)) 1 }}
{{- fail "only one of batchScheduler.name, batchScheduler.enabled and the feature gate KubernetesWAS may be set" }}
{{- end }}
{{- if and (not (include "rayward.elects" .)) (include "rayward.hasStandby" .) }}
{{- fail "leaderElectionEnabled must be true with more than one replica or with strategy.type RollingUpdate: two operators would act at once" }}
{{- end }}
{{- end }}
