# promtool test rules alerts.test.yaml
# Each alert is shown firing, beside a near miss that must stay quiet.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a leader goes, and a standby is none
    interval: 1m
    input_series:
      - {series: 'rayward_leader{instance="a"}', values: 1x5 0x10}
      - {series: 'rayward_leader{instance="b"}', values: 0x15}
      - {series: 'rayward_ready{instance="a"}', values: 1x5 0x10}
      - {series: 'rayward_ready{instance="b"}', values: 1x10 0x2 1x2}
    alert_rule_test:
      - {alertname: RaywardNoLeader, eval_time: 7m}
      - alertname: RaywardNoLeader
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No Rayward replica is leading, so no Ray resource is being managed."}
      - alertname: RaywardNotReady
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: Rayward at a cannot work. Its /readyz says why.}

  - name: a KubeRay stays, and another is soon stopped
    interval: 1m
    input_series:
      - {series: 'rayward_rival_operator{namespace="ml"}', values: 1x5}
      - {series: 'rayward_rival_operator{namespace="research"}', values: 1 1 stale}
    alert_rule_test:
      - alertname: RaywardRivalOperator
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ml}
            exp_annotations: {summary: "KubeRay also watches ml, so Rayward does nothing there."}

  - name: other controllers' series of the same names are left alone
    interval: 1m
    input_series:
      - {series: 'rayward_build_info{job="ray", instance="a"}', values: 1x30}
      - {series: 'rayward_build_info{job="ray", instance="b"}', values: 1x30}
      - {series: 'process_start_time_seconds{job="ray", instance="a"}', values: 1x9 2x9 3x4 4x5}
      - {series: 'process_start_time_seconds{job="ray", instance="b"}', values: 1x9 2x20}
      - {series: 'process_start_time_seconds{job="other", instance="c"}', values: 1+1x30}
      - {series: 'rest_client_requests_total{job="ray", instance="a", code="<error>"}', values: 0+10x30}
      - {series: 'rest_client_requests_total{job="ray", instance="a", code="200"}', values: 0+10x30}
      - {series: 'rest_client_requests_total{job="ray", instance="b", code="409"}', values: 0+10x30}
      - {series: 'rest_client_requests_total{job="other", instance="c", code="500"}', values: 0+10x30}
      - {series: 'workqueue_queue_duration_seconds_sum{job="ray", instance="a"}', values: 0+300x30}
      - {series: 'workqueue_queue_duration_seconds_count{job="ray", instance="a"}', values: 0+10x30}
      - {series: 'workqueue_queue_duration_seconds_sum{job="ray", instance="b"}', values: 0+10x30}
      - {series: 'workqueue_queue_duration_seconds_count{job="ray", instance="b"}', values: 0+10x30}
      - {series: 'workqueue_queue_duration_seconds_sum{job="other", instance="c"}', values: 0+300x30}
      - {series: 'workqueue_queue_duration_seconds_count{job="other", instance="c"}', values: 0+10x30}
      - series: 'controller_runtime_reconcile_panics_total{job="ray", instance="a", controller="rayjob"}'
        values: 0x20 1x9
      - {series: 'controller_runtime_reconcile_panics_total{job="other", instance="c"}', values: 0+1x30}
    alert_rule_test:
      - alertname: RaywardRestarting
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: warning, job: ray, instance: a}
            exp_annotations: {summary: Rayward at a has restarted 3 times in 30 minutes.}
      - alertname: RaywardApiErrors
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: warning, job: ray, instance: a}
            exp_annotations: {summary: "50% of Rayward's requests to the API server fail."}
      - alertname: RaywardFallingBehind
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: warning, job: ray, instance: a}
            exp_annotations: {summary: Ray resources wait 30s for the operator. Consider a higher --qps.}
      - alertname: RaywardPlannerPanicked
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: warning, job: ray, instance: a, controller: rayjob}
            exp_annotations: {summary: A bug in Rayward keeps it from managing a rayjob. Its log names the resource.}

  - name: blocked across a change of reason, blocked briefly, and paused
    interval: 1m
    input_series:
      - {series: 'rayward_blocked{kind="RayJob", namespace="ml", name="a", reason="ErrImagePull"}', values: 1x9 stale}
      - {series: 'rayward_blocked{kind="RayJob", namespace="ml", name="a", reason="ImagePullBackOff"}', values: _x10 1x10}
      - {series: 'rayward_blocked{kind="RayJob", namespace="ml", name="b", reason="Unschedulable"}', values: _x10 1x10}
      - {series: 'rayward_blocked{kind="RayJob", namespace="ml", name="c", reason="Paused"}', values: 1x730}
    alert_rule_test:
      - alertname: RayResourceBlocked
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, kind: RayJob, namespace: ml, name: a}
            exp_annotations: {summary: RayJob ml/a is blocked. Its status says why.}
      - {alertname: RayResourceLeftPaused, eval_time: 11h}
      - alertname: RayResourceLeftPaused
        eval_time: 725m
        exp_alerts:
          - exp_labels: {severity: info, kind: RayJob, namespace: ml, name: c}
            exp_annotations: {summary: RayJob ml/c has been paused for 12 hours.}

  - name: a service that is down, one that has never served, and one that is suspended
    interval: 1m
    input_series:
      - {series: 'kuberay_service_condition_ready{namespace="ml", name="down", uid="1", condition="true"}', values: 1x4 stale}
      - {series: 'kuberay_service_condition_ready{namespace="ml", name="down", uid="1", condition="false"}', values: _x5 1x5}
      - {series: 'rayward_blocked{kind="RayService", namespace="ml", name="down"}', values: _x5 1x5}
      - {series: 'kuberay_service_condition_ready{namespace="ml", name="new", uid="2", condition="false"}', values: 1x10}
      - {series: 'rayward_blocked{kind="RayService", namespace="ml", name="new"}', values: 1x10}
      - {series: 'kuberay_service_condition_ready{namespace="ml", name="off", uid="3", condition="true"}', values: 1x4 stale}
      - {series: 'kuberay_service_condition_ready{namespace="ml", name="off", uid="3", condition="false"}', values: _x5 1x5}
    alert_rule_test:
      - alertname: RayServiceDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ml, name: down, uid: "1"}
            exp_annotations: {summary: RayService ml/down has stopped serving.}

  - name: shares count only when the amounts are large
    interval: 1m
    input_series:
      - {series: 'rayward_jobs_ended_total{namespace="ml", outcome="Failed"}', values: 0+3x60}
      - {series: 'rayward_jobs_ended_total{namespace="ml", outcome="Succeeded"}', values: 0+1x60}
      - {series: 'rayward_jobs_ended_total{namespace="busy", outcome="Failed"}', values: 0+1x60}
      - {series: 'rayward_jobs_ended_total{namespace="busy", outcome="Succeeded"}', values: 0+9x60}
      - {series: 'rayward_jobs_ended_total{namespace="quiet", outcome="Failed"}', values: 0x30 1x29}
      - {series: 'rayward_gpu_seconds_total{namespace="ml", state="running"}', values: 0+480x60}
      - {series: 'rayward_gpu_lost_seconds_total{namespace="ml"}', values: 0x30 14400x29}
      - {series: 'rayward_gpu_seconds_total{namespace="busy", state="running"}', values: 0+48000x60}
      - {series: 'rayward_gpu_lost_seconds_total{namespace="busy"}', values: 0x30 14400x29}
      - {series: 'rayward_gpu_seconds_total{namespace="quiet", state="running"}', values: 0+10x60}
      - {series: 'rayward_gpu_lost_seconds_total{namespace="quiet"}', values: 0x30 300x29}
    alert_rule_test:
      - alertname: RayJobsFailing
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml}
            exp_annotations: {summary: "75% of the last hour's RayJobs in ml failed."}
      - alertname: RayGpuTimeLost
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml}
            exp_annotations: {summary: Disruptions have cost ml over a fifth of its GPU time in 6 hours.}

  - name: only a lasting stall and lasting idleness count
    interval: 1m
    input_series:
      - {series: 'rayward_stalled{kind="RayJob", namespace="ml", name="stuck", reason="ResourcesHeld"}', values: 1x80}
      - {series: 'rayward_stalled{kind="RayJob", namespace="ml", name="brief", reason="WorkersMissing"}', values: _x77 1x3}
      - {series: 'rayward_gpu_idle_seconds_total{namespace="ml", ray_cluster="idle"}', values: 0+120x80}
      - {series: 'rayward_gpu_idle_seconds_total{namespace="ml", ray_cluster="half"}', values: 0+30x80}
      - {series: 'rayward_gpu_idle_seconds_total{namespace="ml", ray_cluster="resting"}', values: 0x50 0+480x29}
    alert_rule_test:
      - alertname: RayWorkStalled
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, kind: RayJob, namespace: ml, name: stuck}
            exp_annotations: {summary: RayJob ml/stuck is stalled inside Ray. Its status says why.}
      - alertname: RayGpusIdle
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, ray_cluster: idle}
            exp_annotations: {summary: "RayCluster ml/idle has had idle GPUs for an hour, now 2."}

  - name: only a history store that stays behind counts
    interval: 1m
    input_series:
      - {series: 'rayward_history_runs_behind{job="away"}', values: 3x10}
      - {series: 'rayward_history_runs_behind{job="brief"}', values: 0x8 1x1}
    alert_rule_test:
      - alertname: RaywardHistoryBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: away}
            exp_annotations: {summary: "The history store has been behind for 5 minutes, now with 3 runs."}
