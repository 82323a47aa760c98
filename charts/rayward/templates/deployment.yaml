{{- include "rayward.check" . }}
{{- $name := include "rayward.fullname" . }}
{{- $logFile := include "rayward.logFile" . }}
{{- $hasFile := (.Values.configuration).enabled }}
{{- $hasWebhooks := include "rayward.hasWebhooks" . }}
{{- $hasClaim := include "rayward.historyClaim" . }}
{{- $podSecurity := .Values.podSecurityContext | default dict | deepCopy }}
{{- if and $hasClaim (not (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
{{- /* The image's user must be able to write to the volume. OpenShift chooses a group itself. */}}
{{- $podSecurity = merge $podSecurity (dict "fsGroup" 65532 "fsGroupChangePolicy" "OnRootMismatch") }}
{{- end }}
{{- $labels := .Values.labels | default dict }}
{{- $component := .Values.componentOverride | default "kuberay-operator" | trunc 63 | trimSuffix "-" }}
{{- $podLabels := dict "app.kubernetes.io/component" $component "app.kubernetes.io/part-of" "rayward" }}
{{- $annotations := .Values.annotations | default dict | deepCopy }}
{{- if $hasFile }}
{{- /* The file is read once, so a change must replace the pods. */}}
{{- $_ := set $annotations "checksum/config" (include "rayward.configuration" . | sha256sum) }}
{{- end }}
{{- $strategy := .Values.strategy | default (dict "type" "Recreate") }}
{{- if eq (toString $strategy.type) "RollingUpdate" }}
{{- /* Kubernetes' defaults. A server-side apply removes only what it has set, and Recreate is refused beside them. */}}
{{- $strategy = mergeOverwrite (dict "rollingUpdate" (dict "maxSurge" "25%" "maxUnavailable" "25%")) $strategy }}
{{- end }}
{{- $env := .Values.env | default list }}
{{- if $hasWebhooks }}
{{- $env = append $env (dict "name" "ENABLE_WEBHOOKS" "value" "true") }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- mergeOverwrite (include "rayward.labels" . | fromYaml) $labels | toYaml | nindent 4 }}
spec:
  replicas: {{ kindIs "invalid" .Values.replicas | ternary 1 .Values.replicas | int }}
  strategy: {{- toYaml $strategy | nindent 4 }}
  selector:
    matchLabels: {{- include "rayward.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- mergeOverwrite $podLabels $labels (include "rayward.selector" . | fromYaml) | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "rayward.account" . | quote }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with $podSecurity }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: kuberay-operator
          image: {{ include "rayward.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          command: [{{ .Values.operatorCommand | default "/manager" | quote }}]
          args: {{- include "rayward.args" . | nindent 12 }}
          {{- with $env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080, protocol: TCP}
            - {name: health, containerPort: 8082, protocol: TCP}
            {{- if $hasWebhooks }}
            - {name: webhook, containerPort: 9443, protocol: TCP}
            {{- end }}
            {{- if include "rayward.servesHistory" . }}
            - {name: history, containerPort: 8083, protocol: TCP}
            {{- end }}
          {{- range $probe, $path := dict "livenessProbe" "/healthz" "readinessProbe" "/readyz" }}
          {{- /* The operator itself gives its main loop 5 s to answer. */}}
          {{- $defaults := dict "httpGet" (dict "path" $path "port" "health") "timeoutSeconds" 6 }}
          {{ $probe }}: {{- mergeOverwrite $defaults (get $.Values $probe | default dict) | toYaml | nindent 12 }}
          {{- end }}
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.securityContext }}
          securityContext: {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if or $logFile $hasFile $hasWebhooks $hasClaim }}
          volumeMounts:
            {{- if $hasClaim }}
            - {name: history, mountPath: /var/lib/rayward/history}
            {{- end }}
            {{- if $logFile }}
            - {name: kuberay-logs, mountPath: {{ quote .Values.logging.baseDir }}}
            {{- end }}
            {{- if $hasFile }}
            - {name: operator-config, mountPath: /etc/kuberay, readOnly: true}
            {{- end }}
            {{- if $hasWebhooks }}
            - {name: webhook-certificate, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}
            {{- end }}
      volumes:
        {{- if $hasClaim }}
        - name: history
          persistentVolumeClaim: {claimName: {{ include "rayward.historyName" . | quote }}}
        {{- end }}
        {{- if $logFile }}
        - name: kuberay-logs
          emptyDir: { {{- with .Values.logging.sizeLimit }}sizeLimit: {{ toJson . }}{{ end -}} }
        {{- end }}
        {{- if $hasFile }}
        - name: operator-config
          configMap: {name: {{ print $name "-config" | quote }}}
        {{- end }}
        {{- if $hasWebhooks }}
        - name: webhook-certificate
          secret: {secretName: {{ .Values.webhooks.secretName | default (include "rayward.webhookName" .) | quote }}}
        {{- end }}
      {{- end }}
