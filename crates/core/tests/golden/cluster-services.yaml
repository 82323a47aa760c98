cluster:
  metadata:
    name: demo
    namespace: cluster-services
    uid: ada6e0cc-31c9-4d17-9ee3-601f14516b59
    annotations: {kubernetes.io/ingress.class: nginx, ray.io/enable-serve-service: 'true'}
  spec:
    headGroupSpec:
      enableIngress: true
      headService: {metadata: {labels: {team: search}, name: front}, spec: {ports: [{name: extra, port: 9100, protocol: TCP}]}}
      serviceType: NodePort
      template: {spec: {containers: [{image: 'rayproject/ray:2.55.0', name: ray-head, resources: {limits: {cpu: '1', memory: 2Gi}}}]}}
    headServiceAnnotations: {example.com/internal: 'true'}
    rayVersion: 2.55.0
    workerGroupSpecs: []
children:
- kind: Pod
  metadata:
    generateName: demo-head-
    labels:
      app.kubernetes.io/created-by: kuberay-operator
      app.kubernetes.io/name: kuberay
      ray.io/cluster: demo
      ray.io/group: headgroup
      ray.io/identifier: demo-head
      ray.io/is-ray-node: 'yes'
      ray.io/node-type: head
    annotations: {ray.io/ft-enabled: 'false', ray.io/kuberay-version: v1.7.0, ray.io/upgrade-strategy-recreate-hash: PP1AISAM6KT77CBQEMT9RQMRPUMNH1S2}
  spec:
    volumes: [{name: shared-mem, emptyDir: {medium: Memory, sizeLimit: 2Gi}}]
    containers:
    - name: ray-head
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args:
      - 'ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; ray start --head  --block  --dashboard-agent-listen-port=52365  --dashboard-host=0.0.0.0  --memory=2147483648  --metrics-export-port=8080  --num-cpus=1 '
      ports: [{name: metrics, containerPort: 8080}]
      env:
      - {name: RAY_CLUSTER_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/cluster'']'}}}
      - {name: RAY_CLUSTER_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: RAY_CLOUD_INSTANCE_ID, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: RAY_NODE_TYPE_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/group'']'}}}
      - name: KUBERAY_GEN_RAY_START_CMD
        value: 'ray start --head  --block  --dashboard-agent-listen-port=52365  --dashboard-host=0.0.0.0  --memory=2147483648  --metrics-export-port=8080  --num-cpus=1 '
      - {name: RAY_PORT, value: '6379'}
      - {name: RAY_ADDRESS, value: '127.0.0.1:6379'}
      - {name: RAY_USAGE_STATS_KUBERAY_IN_USE, value: '1'}
      - {name: RAY_USAGE_STATS_EXTRA_TAGS, value: kuberay_version=v1.7.0;kuberay_crd=RayCluster}
      - {name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE, value: '1'}
      resources: {limits: {cpu: '1', memory: 2Gi}}
      volumeMounts: [{name: shared-mem, mountPath: /dev/shm}]
      livenessProbe: {httpGet: {path: /api/healthz, port: 52365}, initialDelaySeconds: 30, timeoutSeconds: 5, periodSeconds: 5, failureThreshold: 120}
      readinessProbe: {httpGet: {path: /api/healthz, port: 52365}, initialDelaySeconds: 10, timeoutSeconds: 5, periodSeconds: 5, failureThreshold: 10}
- kind: Service
  metadata:
    name: demo-serve-svc
    labels: {ray.io/originated-from-cr-name: demo, ray.io/originated-from-crd: RayCluster, ray.io/serve: demo-serve}
  spec: {ports: [{name: serve, port: 8000}], selector: {ray.io/cluster: demo}, type: NodePort}
- kind: Service
  metadata:
    name: front
    labels:
      app.kubernetes.io/created-by: kuberay-operator
      app.kubernetes.io/name: kuberay
      ray.io/cluster: demo
      ray.io/identifier: demo-head
      ray.io/node-type: head
      team: search
    annotations: {example.com/internal: 'true'}
  spec:
    ports:
    - {name: extra, protocol: TCP, port: 9100}
    - {name: dashboard, appProtocol: tcp, port: 8265}
    - {name: metrics, appProtocol: tcp, port: 8080}
    - {name: serve, appProtocol: tcp, port: 8000}
    - {name: client, appProtocol: tcp, port: 10001}
    - {name: gcs-server, appProtocol: tcp, port: 6379}
    selector:
      app.kubernetes.io/created-by: kuberay-operator
      app.kubernetes.io/name: kuberay
      ray.io/cluster: demo
      ray.io/identifier: demo-head
      ray.io/node-type: head
    type: NodePort
- kind: Ingress
  metadata:
    name: demo-head-ingress
    labels: {app.kubernetes.io/created-by: kuberay-operator, app.kubernetes.io/name: kuberay, ray.io/cluster: demo, ray.io/identifier: demo-head}
    annotations: {ray.io/enable-serve-service: 'true'}
  spec:
    ingressClassName: nginx
    rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: front, port: {number: 8265}}}}]}}]
