{{/* The rules of the features that these values switch on, but for leader election. */}}
{{- define "rayward.rules" -}}
{{- $operator := .Files.Get "generated/operator.yaml" | fromYaml }}
{{- $gates := $operator.gates }}
{{- range .Values.featureGates }}
{{- $_ := set $gates .name .enabled }}
{{- end }}
{{- $scheduler := (.Values.batchScheduler).name | toString }}
{{- $switches := dict
  "LeaderElection" false
  "Rivals" (not .Values.singleNamespaceInstall)
  "Cordons" (not .Values.singleNamespaceInstall)
  "CronJobs" $gates.RayCronJob
  "NetworkPolicy" $gates.RayClusterNetworkPolicy
  "MutualTls" $gates.RayClusterMTLS
  "EmbeddedStorage" $gates.GCSFaultToleranceEmbeddedStorage
  "IncrementalUpgrade" $gates.RayServiceIncrementalUpgrade
  "KubernetesProxy" .Values.useKubernetesProxy
  "Volcano" (or (.Values.batchScheduler).enabled (eq $scheduler "volcano"))
  "SchedulerPlugins" (eq $scheduler "scheduler-plugins")
  "WorkloadScheduling" $gates.KubernetesWAS
}}
{{- range $operator.rules }}
{{- if or (not (hasKey $switches .feature)) (get $switches .feature) }}
- {{ toJson .rule }}
{{- end }}
{{- end }}
{{- end }}

{{- define "rayward.leaseRules" -}}
{{- range (.Files.Get "generated/operator.yaml" | fromYaml).rules }}
{{- if eq .feature "LeaderElection" }}
- {{ toJson .rule }}
{{- end }}
{{- end }}
{{- end }}

{{/* A role and its binding to the operator. Takes the root context, a name, a namespace or "" for all, and the rules. */}}
{{- define "rayward.grant" -}}
{{- $root := index . 0 }}
{{- $kind := empty (index . 2) | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- include "rayward.metadata" . | nindent 2 }}
rules: {{- index . 3 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- include "rayward.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ index . 1 | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "rayward.account" $root | quote }}
    namespace: {{ quote $root.Release.Namespace }}
{{- end }}
