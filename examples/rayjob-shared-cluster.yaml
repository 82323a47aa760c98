# A job on a cluster that already exists. Deleting the job leaves the cluster.
#
#   kubectl apply -f examples/raycluster.yaml -f examples/rayjob-shared-cluster.yaml
#   kubectl logs job/guest
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: guest
spec:
  clusterSelector:
    ray.io/cluster: shared
  entrypoint: python -c "import ray; ray.init(); print(ray.cluster_resources())"
