cluster:
  metadata: {name: demo, namespace: cluster-autoscaler-v2, uid: 88455657-0db3-4cf9-8ef8-1b655f6ce36f}
  spec:
    autoscalerOptions: {env: [{name: AUTOSCALER_UPDATE_INTERVAL_S, value: '2'}], idleTimeoutSeconds: 30, version: v2}
    enableInTreeAutoscaling: true
    headGroupSpec:
      template: {spec: {containers: [{image: 'rayproject/ray:2.55.0', name: ray-head, resources: {limits: {cpu: '1', memory: 2Gi}}}]}}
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
    annotations: {ray.io/ft-enabled: 'false', ray.io/kuberay-version: v1.7.0, ray.io/upgrade-strategy-recreate-hash: 348R6PM80HDB2COCJI6LC89TUKJJT9C5}
  spec:
    volumes: [{name: shared-mem, emptyDir: {medium: Memory, sizeLimit: 2Gi}}, {name: ray-logs, emptyDir: {}}]
    containers:
    - name: ray-head
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args:
      - 'ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; ray start --head  --block  --dashboard-agent-listen-port=52365  --dashboard-host=0.0.0.0  --memory=2147483648  --metrics-export-port=8080  --no-monitor  --num-cpus=1 '
      ports: [{name: metrics, containerPort: 8080}]
      env:
      - {name: RAY_enable_autoscaler_v2, value: 'true'}
      - {name: RAY_CLUSTER_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/cluster'']'}}}
      - {name: RAY_CLUSTER_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: RAY_CLOUD_INSTANCE_ID, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: RAY_NODE_TYPE_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/group'']'}}}
      - name: KUBERAY_GEN_RAY_START_CMD
        value: 'ray start --head  --block  --dashboard-agent-listen-port=52365  --dashboard-host=0.0.0.0  --memory=2147483648  --metrics-export-port=8080  --no-monitor  --num-cpus=1 '
      - {name: RAY_PORT, value: '6379'}
      - {name: RAY_ADDRESS, value: '127.0.0.1:6379'}
      - {name: RAY_USAGE_STATS_KUBERAY_IN_USE, value: '1'}
      - {name: RAY_USAGE_STATS_EXTRA_TAGS, value: kuberay_version=v1.7.0;kuberay_crd=RayCluster}
      - {name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE, value: '1'}
      resources: {limits: {cpu: '1', memory: 2Gi}}
      volumeMounts: [{name: shared-mem, mountPath: /dev/shm}, {name: ray-logs, mountPath: /tmp/ray}]
      livenessProbe: {httpGet: {path: /api/healthz, port: 52365}, initialDelaySeconds: 30, timeoutSeconds: 5, periodSeconds: 5, failureThreshold: 120}
      readinessProbe: {httpGet: {path: /api/healthz, port: 52365}, initialDelaySeconds: 10, timeoutSeconds: 5, periodSeconds: 5, failureThreshold: 10}
    - name: autoscaler
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args: [ray kuberay-autoscaler --cluster-name $(RAY_CLUSTER_NAME) --cluster-namespace $(RAY_CLUSTER_NAMESPACE)]
      env:
      - {name: RAY_CLUSTER_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/cluster'']'}}}
      - {name: RAY_CLUSTER_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: RAY_HEAD_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: KUBERAY_CRD_VER, value: v1}
      - name: KUBERAY_GEN_AUTOSCALER_START_CMD
        value: ray kuberay-autoscaler --cluster-name $(RAY_CLUSTER_NAME) --cluster-namespace $(RAY_CLUSTER_NAMESPACE)
      - {name: AUTOSCALER_UPDATE_INTERVAL_S, value: '2'}
      resources: {limits: {cpu: 500m, memory: 512Mi}, requests: {cpu: 500m, memory: 512Mi}}
      volumeMounts: [{name: ray-logs, mountPath: /tmp/ray}]
      imagePullPolicy: IfNotPresent
    restartPolicy: Never
    serviceAccountName: demo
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
      env: [{name: FQ_RAY_IP, value: demo-head-svc.cluster-autoscaler-v2.svc.cluster.local}, {name: RAY_IP, value: demo-head-svc}]
      resources: {limits: {cpu: 200m, memory: 256Mi}, requests: {cpu: 200m, memory: 256Mi}}
    containers:
    - name: ray-worker
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args:
      - 'ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; ray start  --address=demo-head-svc.cluster-autoscaler-v2.svc.cluster.local:6379  --block  --dashboard-agent-listen-port=52365  --memory=2147483648  --metrics-export-port=8080  --num-cpus=1 '
      ports: [{name: metrics, containerPort: 8080}]
      env:
      - {name: FQ_RAY_IP, value: demo-head-svc.cluster-autoscaler-v2.svc.cluster.local}
      - {name: RAY_IP, value: demo-head-svc}
      - {name: RAY_CLUSTER_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/cluster'']'}}}
      - {name: RAY_CLUSTER_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: RAY_CLOUD_INSTANCE_ID, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: RAY_NODE_TYPE_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/group'']'}}}
      - name: KUBERAY_GEN_RAY_START_CMD
        value: 'ray start  --address=demo-head-svc.cluster-autoscaler-v2.svc.cluster.local:6379  --block  --dashboard-agent-listen-port=52365  --memory=2147483648  --metrics-export-port=8080  --num-cpus=1 '
      - {name: RAY_PORT, value: '6379'}
      - {name: RAY_ADDRESS, value: 'demo-head-svc.cluster-autoscaler-v2.svc.cluster.local:6379'}
      - {name: RAY_USAGE_STATS_KUBERAY_IN_USE, value: '1'}
      - {name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE, value: '1'}
      resources: {limits: {cpu: '1', memory: 2Gi}}
      volumeMounts: [{name: shared-mem, mountPath: /dev/shm}]
      livenessProbe: {httpGet: {path: /api/healthz, port: 52365}, initialDelaySeconds: 30, timeoutSeconds: 2, periodSeconds: 5, failureThreshold: 120}
      readinessProbe: {httpGet: {path: /api/healthz, port: 52365}, initialDelaySeconds: 10, timeoutSeconds: 2, periodSeconds: 5, failureThreshold: 10}
    restartPolicy: Never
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
- kind: ServiceAccount
  metadata: {name: demo, labels: {app.kubernetes.io/created-by: kuberay-operator, app.kubernetes.io/name: kuberay, ray.io/cluster: demo}}
- kind: Role
  metadata: {name: demo, labels: {app.kubernetes.io/created-by: kuberay-operator, app.kubernetes.io/name: kuberay, ray.io/cluster: demo}}
  rules:
  - {verbs: [get, list, watch, patch], apiGroups: [''], resources: [pods]}
  - {verbs: [patch], apiGroups: [''], resources: [pods/resize]}
  - {verbs: [get, patch], apiGroups: [ray.io], resources: [rayclusters]}
- kind: RoleBinding
  metadata: {name: demo, labels: {app.kubernetes.io/created-by: kuberay-operator, app.kubernetes.io/name: kuberay, ray.io/cluster: demo}}
  subjects: [{kind: ServiceAccount, name: demo, namespace: cluster-autoscaler-v2}]
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: demo}
