apiVersion: apps/v1
kind: Deployment
metadata:
  name: kuberay-operator
spec:
  replicas: 0
  strategy: {type: Recreate}
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: kuberay-operator
      app.kubernetes.io/instance: {{ .Release.Name }}
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: kuberay-operator
      containers:
        - name: kuberay-operator
          image: {{ .Values.image.repository }}:{{ .Values.image.tag }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          readinessProbe:
            httpGet: {path: /metrics, port: 8080}
