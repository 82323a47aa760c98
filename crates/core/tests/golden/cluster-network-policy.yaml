cluster:
  metadata: {name: demo, namespace: cluster-network-policy, uid: 17ba2a57-56a8-4560-9a5f-155933db1278}
  spec:
    headGroupSpec:
      template: {spec: {containers: [{image: 'rayproject/ray:2.55.0', name: ray-head, resources: {limits: {cpu: '1', memory: 2Gi}}}]}}
    networkPolicy: {mode: DenyAllIngress}
    rayVersion: 2.55.0
    workerGroupSpecs:
    - groupName: small
      maxReplicas: 4
      minReplicas: 0
      numOfHosts: 1
      priority: 0
      replicas: 1
      template: {spec: {containers: [{image: 'rayproject/ray:2.55.0', name: ray-worker, resources: {limits: {cpu: '1', memory: 2Gi}}}]}}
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
    annotations: {ray.io/ft-enabled: 'false', ray.io/kuberay-version: v1.7.0, ray.io/upgrade-strategy-recreate-hash: APABVK3E6UHBJJCPTRU129POH11Q0AS1}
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
- kind: Pod
  metadata:
    generateName: demo-small-worker-
    labels:
      app.kubernetes.io/created-by: kuberay-operator
      app.kubernetes.io/name: kuberay
      ray.io/cluster: demo
      ray.io/group: small
      ray.io/identifier: demo-worker
      ray.io/is-ray-node: 'yes'
      ray.io/node-type: worker
      ray.io/worker-group-replica-index: '0'
  spec:
    volumes: [{name: shared-mem, emptyDir: {medium: Memory, sizeLimit: 2Gi}}]
    initContainers:
    - name: wait-gcs-ready
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args: [<script>]
      env: [{name: FQ_RAY_IP, value: demo-head-svc.cluster-network-policy.svc.cluster.local}, {name: RAY_IP, value: demo-head-svc}]
      resources: {limits: {cpu: 200m, memory: 256Mi}, requests: {cpu: 200m, memory: 256Mi}}
    containers:
    - name: ray-worker
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args:
      - 'ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; ray start  --address=demo-head-svc.cluster-network-policy.svc.cluster.local:6379  --block  --dashboard-agent-listen-port=52365  --memory=2147483648  --metrics-export-port=8080  --num-cpus=1 '
      ports: [{name: metrics, containerPort: 8080}]
      env:
      - {name: FQ_RAY_IP, value: demo-head-svc.cluster-network-policy.svc.cluster.local}
      - {name: RAY_IP, value: demo-head-svc}
      - {name: RAY_CLUSTER_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/cluster'']'}}}
      - {name: RAY_CLUSTER_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: RAY_CLOUD_INSTANCE_ID, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: RAY_NODE_TYPE_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/group'']'}}}
      - name: KUBERAY_GEN_RAY_START_CMD
        value: 'ray start  --address=demo-head-svc.cluster-network-policy.svc.cluster.local:6379  --block  --dashboard-agent-listen-port=52365  --memory=2147483648  --metrics-export-port=8080  --num-cpus=1 '
      - {name: RAY_PORT, value: '6379'}
      - {name: RAY_ADDRESS, value: 'demo-head-svc.cluster-network-policy.svc.cluster.local:6379'}
      - {name: RAY_USAGE_STATS_KUBERAY_IN_USE, value: '1'}
      - {name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE, value: '1'}
      resources: {limits: {cpu: '1', memory: 2Gi}}
      volumeMounts: [{name: shared-mem, mountPath: /dev/shm}]
      livenessProbe: {httpGet: {path: /api/healthz, port: 52365}, initialDelaySeconds: 30, timeoutSeconds: 2, periodSeconds: 5, failureThreshold: 120}
      readinessProbe: {httpGet: {path: /api/healthz, port: 52365}, initialDelaySeconds: 10, timeoutSeconds: 2, periodSeconds: 5, failureThreshold: 10}
- kind: Service
  metadata:
    name: demo-head-svc
    labels:
      app.kubernetes.io/created-by: kuberay-operator
      app.kubernetes.io/name: kuberay
      ray.io/cluster: demo
      ray.io/identifier: demo-head
      ray.io/node-type: head
  spec:
    ports:
    - {name: client, appProtocol: tcp, port: 10001}
    - {name: dashboard, appProtocol: tcp, port: 8265}
    - {name: gcs-server, appProtocol: tcp, port: 6379}
    - {name: metrics, appProtocol: tcp, port: 8080}
    - {name: serve, appProtocol: tcp, port: 8000}
    selector:
      app.kubernetes.io/created-by: kuberay-operator
      app.kubernetes.io/name: kuberay
      ray.io/cluster: demo
      ray.io/identifier: demo-head
      ray.io/node-type: head
    clusterIP: None
    publishNotReadyAddresses: true
- kind: NetworkPolicy
  metadata:
    name: demo-head
    labels: {app.kubernetes.io/created-by: kuberay-operator, app.kubernetes.io/name: kuberay, ray.io/cluster: demo, ray.io/group: headgroup}
  spec:
    podSelector: {matchLabels: {ray.io/cluster: demo, ray.io/node-type: head}}
    ingress: [{from: [{podSelector: {matchLabels: {ray.io/cluster: demo}}}]}]
    policyTypes: [Ingress]
- kind: NetworkPolicy
  metadata:
    name: demo-workers-small
    labels: {app.kubernetes.io/created-by: kuberay-operator, app.kubernetes.io/name: kuberay, ray.io/cluster: demo, ray.io/group: small}
  spec:
    podSelector: {matchLabels: {ray.io/cluster: demo, ray.io/group: small, ray.io/node-type: worker}}
    ingress: [{from: [{podSelector: {matchLabels: {ray.io/cluster: demo}}}]}]
    policyTypes: [Ingress]
