# Prometheus rules for Rayward. docs/troubleshooting.md says what to do about each alert.
groups:
  - name: rayward-operator
    rules:
      - alert: RaywardNoLeader
        expr: absent(rayward_leader == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No Rayward replica is leading, so no Ray resource is being managed.
      - alert: RaywardNotReady
        expr: rayward_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Rayward at {{ $labels.instance }} cannot work. Its /readyz says why."
      - alert: RaywardRestarting
        expr: changes(process_start_time_seconds[30m]) >= 3 and on (job, instance) rayward_build_info
        labels: {severity: warning}
        annotations:
          summary: "Rayward at {{ $labels.instance }} has restarted {{ $value }} times in 30 minutes."
      - alert: RaywardApiErrors
        expr: |
          sum by (job, instance) (rate(rest_client_requests_total{code=~"<error>|401|429|5.."}[5m]))
            / sum by (job, instance) (rate(rest_client_requests_total[5m])) > 0.2
          and on (job, instance) rayward_build_info
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of Rayward's requests to the API server fail."
      - alert: RaywardFallingBehind
        expr: |
          sum by (job, instance) (rate(workqueue_queue_duration_seconds_sum[5m]))
            / sum by (job, instance) (rate(workqueue_queue_duration_seconds_count[5m])) > 10
          and on (job, instance) rayward_build_info
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Ray resources wait {{ $value | humanizeDuration }} for the operator. Consider a higher --qps."
      - alert: RaywardPlannerPanicked
        expr: increase(controller_runtime_reconcile_panics_total[15m]) > 0 and on (job, instance) rayward_build_info
        labels: {severity: warning}
        annotations:
          summary: "A bug in Rayward keeps it from managing a {{ $labels.controller }}. Its log names the resource."
      - alert: RaywardRivalOperator
        expr: max by (namespace) (rayward_rival_operator)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "KubeRay also watches {{ $labels.namespace }}, so Rayward does nothing there."

  - name: rayward-workloads
    rules:
      # Without the reason, which may alternate while the resource stays blocked.
      - alert: RaywardHistoryBehind
        expr: rayward_history_runs_behind > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The history store has been behind for 5 minutes, now with {{ $value }} runs."
      - alert: RayResourceBlocked
        expr: max by (kind, namespace, name) (rayward_blocked{reason!="Paused"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is blocked. Its status says why."
      - alert: RayWorkStalled
        expr: max by (kind, namespace, name) (rayward_stalled)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is stalled inside Ray. Its status says why."
      # At least one whole GPU, all the time. A rate is not exact.
      - alert: RayGpusIdle
        expr: sum by (namespace, ray_cluster) (rate(rayward_gpu_idle_seconds_total[10m])) > 0.95
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "RayCluster {{ $labels.namespace }}/{{ $labels.ray_cluster }} has had idle GPUs for an hour, now {{ $value | humanize }}."
      - alert: RayResourceLeftPaused
        expr: max by (kind, namespace, name) (rayward_blocked{reason="Paused"})
        for: 12h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has been paused for 12 hours."
      # Needs --enable-metrics. A service that has not served lately is starting or suspended.
      - alert: RayServiceDown
        expr: |
          max by (namespace, name, uid) (kuberay_service_condition_ready{condition="false"})
          and max by (namespace, name, uid) (max_over_time(kuberay_service_condition_ready{condition="true"}[1d]))
          and on (namespace, name) rayward_blocked{kind="RayService"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "RayService {{ $labels.namespace }}/{{ $labels.name }} has stopped serving."
      - alert: RayJobsFailing
        expr: |
          sum by (namespace) (increase(rayward_jobs_ended_total{outcome="Failed"}[1h]))
            / sum by (namespace) (increase(rayward_jobs_ended_total[1h])) > 0.5
          and sum by (namespace) (increase(rayward_jobs_ended_total{outcome="Failed"}[1h])) >= 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the last hour's RayJobs in {{ $labels.namespace }} failed."
      - alert: RayGpuTimeLost
        expr: |
          sum by (namespace) (increase(rayward_gpu_lost_seconds_total[6h]))
            / sum by (namespace) (increase(rayward_gpu_seconds_total{state="running"}[6h])) > 0.2
          and sum by (namespace) (increase(rayward_gpu_lost_seconds_total[6h])) > 3600
        labels: {severity: warning}
        annotations:
          summary: "Disruptions have cost {{ $labels.namespace }} over a fifth of its GPU time in 6 hours."
