# A long-lived Ray cluster. rayjob-shared-cluster.yaml runs a job on it.
#
#   kubectl apply -f examples/raycluster.yaml
#   kubectl get raycluster shared --watch
#   kubectl patch raycluster shared --type=json \
#     --patch='[{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 2}]'
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: shared
spec:
  rayVersion: "2.61.0"
  headGroupSpec:
    rayStartParams:
      # Keeps tasks off the head.
      num-cpus: "0"
    template:
      spec:
        containers:
          - name: ray-head
            image: rayproject/ray:2.61.0
            resources:
              limits: {cpu: "1", memory: 4Gi}
  workerGroupSpecs:
    - groupName: small
      replicas: 1
      minReplicas: 0
      maxReplicas: 4
      template:
        spec:
          containers:
            - name: ray-worker
              image: rayproject/ray:2.61.0
              # Ray offers its tasks as many CPUs and as much memory as these limits give.
              resources:
                limits: {cpu: "1", memory: 2Gi}
