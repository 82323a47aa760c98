# A pool that keeps two clusters ready, so that a job starts in seconds.
#
#   kubectl apply -f examples/pool.yaml
#   rayward submit --pool warm -- python -c 'print("hello")'
#   rayward status warm
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: warm
  annotations:
    rayward/pool-size: "2"
spec:
  suspend: true
  rayVersion: "2.61.0"
  headGroupSpec:
    template:
      spec:
        containers:
          - name: ray-head
            image: rayproject/ray:2.61.0
            resources:
              limits: {cpu: "1", memory: 4Gi}
