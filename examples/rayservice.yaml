# A Ray Serve application behind a Service. Edit `greeting` to change it in place, or the image to move it to a new
# cluster. Neither drops a request.
#
#   kubectl apply -f examples/rayservice.yaml
#   kubectl wait rayservice/greeter --for=condition=Ready --timeout=5m
#   kubectl port-forward service/greeter-serve-svc 8000 &
#   curl localhost:8000
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeter-code
data:
  greeter.py: |
    from ray import serve


    @serve.deployment
    class Greeter:
        def reconfigure(self, config: dict[str, str]) -> None:
            self.greeting = config["greeting"]

        async def __call__(self) -> str:
            return f"{self.greeting}\n"


    app = Greeter.bind()
---
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: greeter
  annotations:
    rayward/upgrade-deadline: 10m
spec:
  serveConfigV2: |
    applications:
      - name: greeter
        import_path: greeter:app
        route_prefix: /
        deployments:
          - name: Greeter
            user_config: {greeting: Hello}
  rayClusterConfig:
    rayVersion: "2.61.0"
    headGroupSpec:
      # Keeps the replicas on the workers.
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: ray-head
              image: rayproject/ray:2.61.0
              env:
                - {name: PYTHONPATH, value: /code}
              resources:
                limits: {cpu: "1", memory: 4Gi}
              volumeMounts:
                - {name: code, mountPath: /code}
          volumes:
            - name: code
              configMap: {name: greeter-code}
    workerGroupSpecs:
      - groupName: small
        replicas: 1
        template:
          spec:
            containers:
              - name: ray-worker
                image: rayproject/ray:2.61.0
                env:
                  - {name: PYTHONPATH, value: /code}
                resources:
                  limits: {cpu: "1", memory: 2Gi}
                volumeMounts:
                  - {name: code, mountPath: /code}
            volumes:
              - name: code
                configMap: {name: greeter-code}
