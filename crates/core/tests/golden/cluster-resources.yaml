cluster:
  metadata: {name: demo, namespace: cluster-resources, uid: 073a322f-b766-4b3d-be4d-cbc413c8466f}
  spec:
    headGroupSpec:
      rayStartParams: {disable-usage-stats: 'true', include-dashboard: 'true', node-ip-address: $MY_POD_IP, num-cpus: '0', port: '6380', verbose: 'false'}
      template: {spec: {containers: [{image: 'rayproject/ray:2.55.0', name: ray-head, resources: {limits: {cpu: '1', memory: 2Gi}}}]}}
    rayVersion: 2.55.0
    workerGroupSpecs:
    - groupName: gpu
      maxReplicas: 4
      minReplicas: 0
      numOfHosts: 1
      priority: 0
      replicas: 1
      template:
        spec:
          containers:
          - image: rayproject/ray:2.55.0
            name: ray-worker
            resources: {limits: {nvidia.com/gpu: 2}, requests: {cpu: 1500m, memory: 1e9}}
    - groupName: mig
      maxReplicas: 4
      minReplicas: 0
      numOfHosts: 1
      priority: 0
      replicas: 1
      template:
        spec:
          containers: [{image: 'rayproject/ray:2.55.0', name: ray-worker, resources: {limits: {cpu: '0.5', memory: 1536Mi, nvidia.com/mig-1g.5gb: 1}}}]
    - groupName: neuron
      maxReplicas: 4
      minReplicas: 0
      numOfHosts: 1
      priority: 0
      rayStartParams: {resources: '''{"licence": 1}'''}
      replicas: 1
      template:
        spec:
          containers: [{image: 'rayproject/ray:2.55.0', name: ray-worker, resources: {limits: {aws.amazon.com/neuroncore: 2, cpu: 4, memory: 8G}}}]
    - groupName: declared
      labels: {tier: spot, zone: a}
      maxReplicas: 4
      minReplicas: 0
      numOfHosts: 1
      priority: 0
      replicas: 1
      resources: {CPU: '3', licence: '2', memory: 1Gi}
      template: {spec: {containers: [{image: 'rayproject/ray:2.55.0', name: ray-worker, resources: {limits: {cpu: '1', memory: 2Gi}}}]}}
children:
- kind: Pod
  metadata:
    generateName: demo-declared-worker-
    labels:
      app.kubernetes.io/created-by: kuberay-operator
      app.kubernetes.io/name: kuberay
      ray.io/cluster: demo
      ray.io/group: declared
      ray.io/identifier: demo-worker
      ray.io/is-ray-node: 'yes'
      ray.io/node-type: worker
      ray.io/worker-group-replica-index: '0'
      tier: spot
      zone: a
  spec:
    volumes: [{name: shared-mem, emptyDir: {medium: Memory, sizeLimit: 2Gi}}]
    initContainers:
    - name: wait-gcs-ready
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args: [<script>]
      env: [{name: FQ_RAY_IP, value: demo-head-svc.cluster-resources.svc.cluster.local}, {name: RAY_IP, value: demo-head-svc}]
      resources: {limits: {cpu: 200m, memory: 256Mi}, requests: {cpu: 200m, memory: 256Mi}}
    containers:
    - name: ray-worker
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args:
      - 'ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; ray start  --address=demo-head-svc.cluster-resources.svc.cluster.local:6380  --block  --dashboard-agent-listen-port=52365  --labels=tier=spot,zone=a  --memory=1073741824  --metrics-export-port=8080  --num-cpus=3  --resources=''{"licence":2}'' '
      ports: [{name: metrics, containerPort: 8080}]
      env:
      - {name: FQ_RAY_IP, value: demo-head-svc.cluster-resources.svc.cluster.local}
      - {name: RAY_IP, value: demo-head-svc}
      - {name: RAY_CLUSTER_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/cluster'']'}}}
      - {name: RAY_CLUSTER_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: RAY_CLOUD_INSTANCE_ID, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: RAY_NODE_TYPE_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/group'']'}}}
      - name: KUBERAY_GEN_RAY_START_CMD
        value: 'ray start  --address=demo-head-svc.cluster-resources.svc.cluster.local:6380  --block  --dashboard-agent-listen-port=52365  --labels=tier=spot,zone=a  --memory=1073741824  --metrics-export-port=8080  --num-cpus=3  --resources=''{"licence":2}'' '
      - {name: RAY_PORT, value: '6380'}
      - {name: RAY_ADDRESS, value: 'demo-head-svc.cluster-resources.svc.cluster.local:6380'}
      - {name: RAY_USAGE_STATS_KUBERAY_IN_USE, value: '1'}
      - {name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE, value: '1'}
      resources: {limits: {cpu: '1', memory: 2Gi}}
      volumeMounts: [{name: shared-mem, mountPath: /dev/shm}]
      livenessProbe: {httpGet: {path: /api/healthz, port: 52365}, initialDelaySeconds: 30, timeoutSeconds: 2, periodSeconds: 5, failureThreshold: 120}
      readinessProbe: {httpGet: {path: /api/healthz, port: 52365}, initialDelaySeconds: 10, timeoutSeconds: 2, periodSeconds: 5, failureThreshold: 10}
- kind: Pod
  metadata:
    generateName: demo-gpu-worker-
    labels:
      app.kubernetes.io/created-by: kuberay-operator
      app.kubernetes.io/name: kuberay
      ray.io/cluster: demo
      ray.io/group: gpu
      ray.io/identifier: demo-worker
      ray.io/is-ray-node: 'yes'
      ray.io/node-type: worker
      ray.io/worker-group-replica-index: '0'
  spec:
    volumes: [{name: shared-mem, emptyDir: {medium: Memory, sizeLimit: 1e9}}]
    initContainers:
    - name: wait-gcs-ready
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args: [<script>]
      env: [{name: FQ_RAY_IP, value: demo-head-svc.cluster-resources.svc.cluster.local}, {name: RAY_IP, value: demo-head-svc}]
      resources: {limits: {cpu: 200m, memory: 256Mi}, requests: {cpu: 200m, memory: 256Mi}}
    containers:
    - name: ray-worker
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args:
      - 'ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; ray start  --address=demo-head-svc.cluster-resources.svc.cluster.local:6380  --block  --dashboard-agent-listen-port=52365  --metrics-export-port=8080  --num-cpus=2  --num-gpus=2 '
      ports: [{name: metrics, containerPort: 8080}]
      env:
      - {name: FQ_RAY_IP, value: demo-head-svc.cluster-resources.svc.cluster.local}
      - {name: RAY_IP, value: demo-head-svc}
      - {name: RAY_CLUSTER_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/cluster'']'}}}
      - {name: RAY_CLUSTER_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: RAY_CLOUD_INSTANCE_ID, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: RAY_NODE_TYPE_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/group'']'}}}
      - name: KUBERAY_GEN_RAY_START_CMD
        value: 'ray start  --address=demo-head-svc.cluster-resources.svc.cluster.local:6380  --block  --dashboard-agent-listen-port=52365  --metrics-export-port=8080  --num-cpus=2  --num-gpus=2 '
      - {name: RAY_PORT, value: '6380'}
      - {name: RAY_ADDRESS, value: 'demo-head-svc.cluster-resources.svc.cluster.local:6380'}
      - {name: RAY_USAGE_STATS_KUBERAY_IN_USE, value: '1'}
      - {name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE, value: '1'}
      resources: {limits: {nvidia.com/gpu: '2'}, requests: {cpu: 1500m, memory: 1e9}}
      volumeMounts: [{name: shared-mem, mountPath: /dev/shm}]
      livenessProbe: {httpGet: {path: /api/healthz, port: 52365}, initialDelaySeconds: 30, timeoutSeconds: 2, periodSeconds: 5, failureThreshold: 120}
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
    annotations: {ray.io/ft-enabled: 'false', ray.io/kuberay-version: v1.7.0, ray.io/upgrade-strategy-recreate-hash: B5KS5CNLCCR823KIJQD59Q1CBBUVUGN6}
  spec:
    volumes: [{name: shared-mem, emptyDir: {medium: Memory, sizeLimit: 2Gi}}]
    containers:
    - name: ray-head
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args:
      - 'ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; ray start --head  --block  --dashboard-agent-listen-port=52365  --dashboard-host=0.0.0.0  --disable-usage-stats  --include-dashboard=true  --memory=2147483648  --metrics-export-port=8080  --node-ip-address=$MY_POD_IP  --num-cpus=0  --port=6380 '
      ports: [{name: metrics, containerPort: 8080}]
      env:
      - {name: RAY_CLUSTER_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/cluster'']'}}}
      - {name: RAY_CLUSTER_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: RAY_CLOUD_INSTANCE_ID, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: RAY_NODE_TYPE_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/group'']'}}}
      - name: KUBERAY_GEN_RAY_START_CMD
        value: 'ray start --head  --block  --dashboard-agent-listen-port=52365  --dashboard-host=0.0.0.0  --disable-usage-stats  --include-dashboard=true  --memory=2147483648  --metrics-export-port=8080  --node-ip-address=$MY_POD_IP  --num-cpus=0  --port=6380 '
      - {name: RAY_PORT, value: '6380'}
      - {name: RAY_ADDRESS, value: '127.0.0.1:6380'}
      - {name: RAY_USAGE_STATS_KUBERAY_IN_USE, value: '1'}
      - {name: RAY_USAGE_STATS_EXTRA_TAGS, value: kuberay_version=v1.7.0;kuberay_crd=RayCluster}
      - {name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE, value: '1'}
      resources: {limits: {cpu: '1', memory: 2Gi}}
      volumeMounts: [{name: shared-mem, mountPath: /dev/shm}]
      livenessProbe: {httpGet: {path: /api/healthz, port: 52365}, initialDelaySeconds: 30, timeoutSeconds: 5, periodSeconds: 5, failureThreshold: 120}
      readinessProbe: {httpGet: {path: /api/healthz, port: 52365}, initialDelaySeconds: 10, timeoutSeconds: 5, periodSeconds: 5, failureThreshold: 10}
- kind: Pod
  metadata:
    generateName: demo-mig-worker-
    labels:
      app.kubernetes.io/created-by: kuberay-operator
      app.kubernetes.io/name: kuberay
      ray.io/cluster: demo
      ray.io/group: mig
      ray.io/identifier: demo-worker
      ray.io/is-ray-node: 'yes'
      ray.io/node-type: worker
      ray.io/worker-group-replica-index: '0'
  spec:
    volumes: [{name: shared-mem, emptyDir: {medium: Memory, sizeLimit: 1536Mi}}]
    initContainers:
    - name: wait-gcs-ready
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args: [<script>]
      env: [{name: FQ_RAY_IP, value: demo-head-svc.cluster-resources.svc.cluster.local}, {name: RAY_IP, value: demo-head-svc}]
      resources: {limits: {cpu: 200m, memory: 256Mi}, requests: {cpu: 200m, memory: 256Mi}}
    containers:
    - name: ray-worker
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args:
      - 'ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; ray start  --address=demo-head-svc.cluster-resources.svc.cluster.local:6380  --block  --dashboard-agent-listen-port=52365  --memory=1610612736  --metrics-export-port=8080  --num-cpus=1  --num-gpus=1 '
      ports: [{name: metrics, containerPort: 8080}]
      env:
      - {name: FQ_RAY_IP, value: demo-head-svc.cluster-resources.svc.cluster.local}
      - {name: RAY_IP, value: demo-head-svc}
      - {name: RAY_CLUSTER_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/cluster'']'}}}
      - {name: RAY_CLUSTER_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: RAY_CLOUD_INSTANCE_ID, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: RAY_NODE_TYPE_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/group'']'}}}
      - name: KUBERAY_GEN_RAY_START_CMD
        value: 'ray start  --address=demo-head-svc.cluster-resources.svc.cluster.local:6380  --block  --dashboard-agent-listen-port=52365  --memory=1610612736  --metrics-export-port=8080  --num-cpus=1  --num-gpus=1 '
      - {name: RAY_PORT, value: '6380'}
      - {name: RAY_ADDRESS, value: 'demo-head-svc.cluster-resources.svc.cluster.local:6380'}
      - {name: RAY_USAGE_STATS_KUBERAY_IN_USE, value: '1'}
      - {name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE, value: '1'}
      resources: {limits: {cpu: 500m, memory: 1536Mi, nvidia.com/mig-1g.5gb: '1'}}
      volumeMounts: [{name: shared-mem, mountPath: /dev/shm}]
      livenessProbe: {httpGet: {path: /api/healthz, port: 52365}, initialDelaySeconds: 30, timeoutSeconds: 2, periodSeconds: 5, failureThreshold: 120}
      readinessProbe: {httpGet: {path: /api/healthz, port: 52365}, initialDelaySeconds: 10, timeoutSeconds: 2, periodSeconds: 5, failureThreshold: 10}
- kind: Pod
  metadata:
    generateName: demo-neuron-worker-
    labels:
      app.kubernetes.io/created-by: kuberay-operator
      app.kubernetes.io/name: kuberay
      ray.io/cluster: demo
      ray.io/group: neuron
      ray.io/identifier: demo-worker
      ray.io/is-ray-node: 'yes'
      ray.io/node-type: worker
      ray.io/worker-group-replica-index: '0'
  spec:
    volumes: [{name: shared-mem, emptyDir: {medium: Memory, sizeLimit: 8G}}]
    initContainers:
    - name: wait-gcs-ready
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args: [<script>]
      env: [{name: FQ_RAY_IP, value: demo-head-svc.cluster-resources.svc.cluster.local}, {name: RAY_IP, value: demo-head-svc}]
      resources: {limits: {cpu: 200m, memory: 256Mi}, requests: {cpu: 200m, memory: 256Mi}}
    containers:
    - name: ray-worker
      image: rayproject/ray:2.55.0
      command: [/bin/bash, -c, --]
      args:
      - 'ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; ray start  --address=demo-head-svc.cluster-resources.svc.cluster.local:6380  --block  --dashboard-agent-listen-port=52365  --memory=8000000000  --metrics-export-port=8080  --num-cpus=4  --resources=''{"licence":1,"neuron_cores":2}'' '
      ports: [{name: metrics, containerPort: 8080}]
      env:
      - {name: FQ_RAY_IP, value: demo-head-svc.cluster-resources.svc.cluster.local}
      - {name: RAY_IP, value: demo-head-svc}
      - {name: RAY_CLUSTER_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/cluster'']'}}}
      - {name: RAY_CLUSTER_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: RAY_CLOUD_INSTANCE_ID, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: RAY_NODE_TYPE_NAME, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''ray.io/group'']'}}}
      - name: KUBERAY_GEN_RAY_START_CMD
        value: 'ray start  --address=demo-head-svc.cluster-resources.svc.cluster.local:6380  --block  --dashboard-agent-listen-port=52365  --memory=8000000000  --metrics-export-port=8080  --num-cpus=4  --resources=''{"licence":1,"neuron_cores":2}'' '
      - {name: RAY_PORT, value: '6380'}
      - {name: RAY_ADDRESS, value: 'demo-head-svc.cluster-resources.svc.cluster.local:6380'}
      - {name: RAY_USAGE_STATS_KUBERAY_IN_USE, value: '1'}
      - {name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE, value: '1'}
      resources: {limits: {aws.amazon.com/neuroncore: '2', cpu: '4', memory: 8G}}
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
