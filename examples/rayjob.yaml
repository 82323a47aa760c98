# A job with a Ray cluster of its own: one head and one worker, removed when the job ends.
#
#   kubectl apply -f examples/rayjob.yaml
#   kubectl get rayjob hello --watch
#   kubectl logs job/hello
apiVersion: v1
kind: ConfigMap
metadata:
  name: hello-code
data:
  hello.py: |
    import socket
    import time

    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


    @ray.remote
    def square(number: int) -> tuple[str, int]:
        return socket.gethostname(), number * number


    ray.init()
    while len(nodes := [node["NodeID"] for node in ray.nodes() if node["Alive"]]) < 2:
        time.sleep(1)

    # The tasks take turns between the nodes.
    places = [NodeAffinitySchedulingStrategy(node, soft=False) for node in nodes]
    results = ray.get([square.options(scheduling_strategy=places[n % 2]).remote(n) for n in range(6)])
    for number, (pod, result) in enumerate(results):
        print(f"{number} squared is {result}, says {pod}")
    pods = {pod for pod, _ in results}
    assert len(pods) == 2, pods
    print(f"Tasks ran on {len(pods)} nodes.")
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: hello
spec:
  entrypoint: python /code/hello.py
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
              # The driver runs on the head, so only the head needs the code.
              volumeMounts:
                - {name: code, mountPath: /code}
          volumes:
            - name: code
              configMap: {name: hello-code}
    workerGroupSpecs:
      - groupName: small
        replicas: 1
        template:
          spec:
            # Away from the head, if there is another node.
            affinity:
              podAntiAffinity:
                preferredDuringSchedulingIgnoredDuringExecution:
                  - weight: 100
                    podAffinityTerm:
                      topologyKey: kubernetes.io/hostname
                      labelSelector:
                        matchLabels: {ray.io/node-type: head}
            containers:
              - name: ray-worker
                image: rayproject/ray:2.61.0
                resources:
                  limits: {cpu: "1", memory: 2Gi}
