cluster:
  metadata: {name: demo, namespace: cluster-custom-pods, uid: eccb28ce-d44f-4828-87f8-f56ecc45ff56}
  spec:
    headGroupSpec:
      template:
        spec:
          containers:
          - command: [echo, preparing]
            image: rayproject/ray:2.55.0
            name: ray-head
            ports:
            - {containerPort: 8265, name: dashboard, protocol: TCP}
            - {containerPort: 9000, protocol: TCP}
            - {containerPort: 6379, name: gcs, protocol: TCP}
            resources: {limits: {cpu: '1', memory: 2Gi}}
    rayVersion: 2.55.0
    workerGroupSpecs:
    - groupName: own-start
      maxReplicas: 4
      minReplicas: 0
      numOfHosts: 1
      priority: 0
      replicas: 1
      template:
        spec:
          containers:
          - args: [ray start --address=$RAY_ADDRESS --block]
            command: [bash, -lc]
            image: rayproject/ray:2.55.0
            name: ray-worker
            resources: {limits: {cpu: '1', memory: 2Gi}}
    - groupName: overwritten
      maxReplicas: 4
      minReplicas: 0
      numOfHosts: 1
      priority: 0
      replicas: 1
      template:
        metadata: {annotations: {ray.io/overwrite-container-cmd: 'true'}}
        spec:
          containers:
          - args: [prepare; $KUBERAY_GEN_RAY_START_CMD]
            command: [bash, -lc]
            image: rayproject/ray:2.55.0
            name: ray-worker
            resources: {limits: {cpu: '1', memory: 2Gi}}
    - groupName: extras
      maxReplicas: 4
      minReplicas: 0
      numOfHosts: 1
      priority: 0
      replicas: 1
      template:
        metadata: {labels: {app.kubernetes.io/name: mine, ray.io/group: ignored, team: search}}
        spec:
          containers:
          - env: [{name: RAY_ADDRESS, value: 'elsewhere:6379'}]
            image: rayproject/ray:2.55.0
            livenessProbe: {exec: {command: ['true']}}
            name: ray-worker
            resources: {limits: {cpu: '1', memory: 2Gi}}
            volumeMounts: [{mountPath: /dev/shm, name: shm}]
          initContainers: [{image: busybox, name: fetch}]
          volumes: [{emptyDir: {}, name: shm}]
children:
- kind: Pod
  metadata:
    generateName: demo-extras-worker-
    labels:
      app.kubernetes.io/created-by: kuberay-operator
      app.kubernetes.io/name: mine
      ray.io/cluster: demo
      ray.io/group: extras
      ray.io/identifier: demo-worker
      ray.io/is-ray-node: 'yes'
      ray.io/node-type: worker
      ray.io/worker-group-replica-index: '0'
      team: search
  spec:
    volumes: [{name: shm, emptyDir: {}}]
    initContainers:
    - name: fetch
      image: busybox
      env: [{name: FQ_RAY_IP, value: demo-head-svc.cluster-custom-pods.svc.cluster.local}, {name: RAY_IP, value: demo-head-svc}]
    - name: wait-gcs-ready
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args: [<script>]
      env:
      - {name: RAY_ADDRESS, value: 'elsewhere:6379'}
      - {name: FQ_RAY_IP, value: demo-head-svc.cluster-custom-pods.svc.cluster.local}
      - {name: RAY_IP, value: demo-head-svc}
      resources: {limits: {cpu: 200m, memory: 256Mi}, requests: {cpu: 200m, memory: 256Mi}}
      volumeMounts: [{name: shm, mountPath: /dev/shm}]
    containers:
    - name: ray-worker
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args:
      - 'ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; ray start  --address=demo-head-svc.cluster-custom-pods.svc.cluster.local:6379  --block  --dashboard-agent-listen-port=52365  --memory=2147483648  --metrics-export-port=8080  --num-cpus=1 '
      ports: [{name: metrics, containerPort: 8080}]
      env:
      - {name: RAY_ADDRESS, value: 'elsewhere:6379'}
      - {name: FQ_RAY_IP, value: demo-head-svc.cluster-custom-pods.svc.cluster.local}
      - {name: RAY_IP, value: demo-head-svc}
      - {name: RAY_CLUSTER_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/cluster'']'}}}
      - {name: RAY_CLUSTER_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: RAY_CLOUD_INSTANCE_ID, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: RAY_NODE_TYPE_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/group'']'}}}
      - name: KUBERAY_GEN_RAY_START_CMD
        value: 'ray start  --address=demo-head-svc.cluster-custom-pods.svc.cluster.local:6379  --block  --dashboard-agent-listen-port=52365  --memory=2147483648  --metrics-export-port=8080  --num-cpus=1 '
      - {name: RAY_PORT, value: '6379'}
      - {name: RAY_USAGE_STATS_KUBERAY_IN_USE, value: '1'}
      - {name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE, value: '1'}
      resources: {limits: {cpu: '1', memory: 2Gi}}
      volumeMounts: [{name: shm, mountPath: /dev/shm}]
      livenessProbe: {exec: {command: ['true']}}
      readinessProbe: {httpGet: {path: /api/healthz, port: 52365}, initialDelaySeconds: 10, timeoutSeconds: 2, periodSeconds: 5, failureThreshold: 10}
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
    annotations: {ray.io/ft-enabled: 'false', ray.io/kuberay-version: v1.7.0, ray.io/upgrade-strategy-recreate-hash: 30TRAFTL6E4G31IFCMPTO9VFPAU6BN52}
  spec:
    volumes: [{name: shared-mem, emptyDir: {medium: Memory, sizeLimit: 2Gi}}]
    containers:
    - name: ray-head
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args:
      - ' echo  preparing  && ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; ray start --head  --block  --dashboard-agent-listen-port=52365  --dashboard-host=0.0.0.0  --memory=2147483648  --metrics-export-port=8080  --num-cpus=1 '
      ports:
      - {name: dashboard, containerPort: 8265, protocol: TCP}
      - {containerPort: 9000, protocol: TCP}
      - {name: gcs, containerPort: 6379, protocol: TCP}
      - {name: metrics, containerPort: 8080}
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
    generateName: demo-overwritten-worker-
    labels:
      app.kubernetes.io/created-by: kuberay-operator
      app.kubernetes.io/name: kuberay
      ray.io/cluster: demo
      ray.io/group: overwritten
      ray.io/identifier: demo-worker
      ray.io/is-ray-node: 'yes'
      ray.io/node-type: worker
      ray.io/worker-group-replica-index: '0'
    annotations: {ray.io/overwrite-container-cmd: 'true'}
  spec:
    volumes: [{name: shared-mem, emptyDir: {medium: Memory, sizeLimit: 2Gi}}]
    initContainers:
    - name: wait-gcs-ready
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args: [<script>]
      env: [{name: FQ_RAY_IP, value: demo-head-svc.cluster-custom-pods.svc.cluster.local}, {name: RAY_IP, value: demo-head-svc}]
      resources: {limits: {cpu: 200m, memory: 256Mi}, requests: {cpu: 200m, memory: 256Mi}}
    containers:
    - name: ray-worker
      image: rayproject/ray:2.55.0
      command: [bash, -lc]
      args: [prepare; $KUBERAY_GEN_RAY_START_CMD]
      ports: [{name: metrics, containerPort: 8080}]
      env:
      - {name: FQ_RAY_IP, value: demo-head-svc.cluster-custom-pods.svc.cluster.local}
      - {name: RAY_IP, value: demo-head-svc}
      - {name: RAY_CLUSTER_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/cluster'']'}}}
      - {name: RAY_CLUSTER_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: RAY_CLOUD_INSTANCE_ID, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: RAY_NODE_TYPE_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/group'']'}}}
      - name: KUBERAY_GEN_RAY_START_CMD
        value: 'ray start  --address=demo-head-svc.cluster-custom-pods.svc.cluster.local:6379  --block  --dashboard-agent-listen-port=52365  --memory=2147483648  --metrics-export-port=8080  --num-cpus=1 '
      - {name: RAY_PORT, value: '6379'}
      - {name: RAY_ADDRESS, value: 'demo-head-svc.cluster-custom-pods.svc.cluster.local:6379'}
      - {name: RAY_USAGE_STATS_KUBERAY_IN_USE, value: '1'}
      - {name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE, value: '1'}
      resources: {limits: {cpu: '1', memory: 2Gi}}
      volumeMounts: [{name: shared-mem, mountPath: /dev/shm}]
      livenessProbe: {httpGet: {path: /api/healthz, port: 52365}, initialDelaySeconds: 30, timeoutSeconds: 2, periodSeconds: 5, failureThreshold: 120}
      readinessProbe: {httpGet: {path: /api/healthz, port: 52365}, initialDelaySeconds: 10, timeoutSeconds: 2, periodSeconds: 5, failureThreshold: 10}
- kind: Pod
  metadata:
    generateName: demo-own-start-worker-
    labels:
      app.kubernetes.io/created-by: kuberay-operator
      app.kubernetes.io/name: kuberay
      ray.io/cluster: demo
      ray.io/group: own-start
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
      env: [{name: FQ_RAY_IP, value: demo-head-svc.cluster-custom-pods.svc.cluster.local}, {name: RAY_IP, value: demo-head-svc}]
      resources: {limits: {cpu: 200m, memory: 256Mi}, requests: {cpu: 200m, memory: 256Mi}}
    containers:
    - name: ray-worker
      image: rayproject/ray:2.55.0
      command: [bash, -lc]
      args: [ray start --address=$RAY_ADDRESS --block]
      ports: [{name: metrics, containerPort: 8080}]
      env:
      - {name: FQ_RAY_IP, value: demo-head-svc.cluster-custom-pods.svc.cluster.local}
      - {name: RAY_IP, value: demo-head-svc}
      - {name: RAY_CLUSTER_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/cluster'']'}}}
      - {name: RAY_CLUSTER_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: RAY_CLOUD_INSTANCE_ID, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: RAY_NODE_TYPE_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/group'']'}}}
      - name: KUBERAY_GEN_RAY_START_CMD
        value: 'ray start  --address=demo-head-svc.cluster-custom-pods.svc.cluster.local:6379  --block  --dashboard-agent-listen-port=52365  --memory=2147483648  --metrics-export-port=8080  --num-cpus=1 '
      - {name: RAY_PORT, value: '6379'}
      - {name: RAY_ADDRESS, value: 'demo-head-svc.cluster-custom-pods.svc.cluster.local:6379'}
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
    - {name: 9000-port, appProtocol: tcp, port: 9000}
    - {name: dashboard, appProtocol: tcp, port: 8265}
    - {name: gcs, appProtocol: tcp, port: 6379}
    - {name: metrics, appProtocol: tcp, port: 8080}
    selector:
      app.kubernetes.io/created-by: kuberay-operator
      app.kubernetes.io/name: kuberay
      ray.io/cluster: demo
      ray.io/identifier: demo-head
      ray.io/node-type: head
    clusterIP: None
    publishNotReadyAddresses: true
