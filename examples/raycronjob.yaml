# A RayJob every ten minutes, each with a cluster of its own.
#
#   kubectl apply -f examples/raycronjob.yaml
#   kubectl get raycronjob,rayjob
apiVersion: ray.io/v1
kind: RayCronJob
metadata:
  name: periodic
spec:
  schedule: "*/10 * * * *"
  # A RayJob's spec.
  jobTemplate:
    entrypoint: python -c "import ray; ray.init(); print(ray.cluster_resources())"
    shutdownAfterJobFinishes: true
    rayClusterSpec:
      rayVersion: "2.61.0"
      headGroupSpec:
        template:
          spec:
            containers:
              - name: ray-head
                image: rayproject/ray:2.61.0
                resources:
                  limits: {cpu: "1", memory: 4Gi}
