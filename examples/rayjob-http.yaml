# In HTTPMode the operator submits the job to Ray itself. There is no submitter pod, so the output stays with Ray.
#
#   kubectl apply -f examples/rayjob-http.yaml
#   kubectl get rayjob direct --watch
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: direct
spec:
  submissionMode: HTTPMode
  entrypoint: python -c "import os; print(os.environ['GREETING'])"
  runtimeEnvYAML: |
    env_vars:
      GREETING: Hello from Ray
  # The cluster stays for a minute after the job ends: time to read the output on its dashboard.
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 60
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
