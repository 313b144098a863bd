# For "promtool test rules". A series has one value a minute, and the instances a and b are two providers.
rule_files: [../../../chart/faas-slice/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a long wait fires across a change of leader, and a short one does not
    interval: 1m
    input_series:
      - {series: 'faas_slice_function_waiting_replicas{function_name="stuck", instance="a"}', values: 2+0x5 stale}
      - {series: 'faas_slice_function_waiting_replicas{function_name="stuck", instance="b"}', values: _x7 2+0x8 0+0x5}
      - {series: 'faas_slice_function_waiting_replicas{function_name="brief", instance="a"}', values: 1+0x3 0 0 stale}
      - {series: 'faas_slice_function_waiting_replicas{function_name="brief", instance="b"}', values: _x7 0+0x14}
    alert_rule_test:
      - {alertname: FaasSliceReplicasWaiting, eval_time: 9m, exp_alerts: []}
      - alertname: FaasSliceReplicasWaiting
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, function_name: stuck}
            exp_annotations:
              summary: Replicas of stuck wait to be placed
              description: faas-cli describe says what they need, and why no GPU has it.
      - {alertname: FaasSliceReplicasWaiting, eval_time: 20m, exp_alerts: []}

  - name: a fault that both providers show fires once
    interval: 1m
    input_series:
      - {series: 'faas_slice_gpu_healthy{gpu="GPU-1", node="n1", instance="a"}', values: 1 1 0+0x5}
      - {series: 'faas_slice_gpu_healthy{gpu="GPU-1", node="n1", instance="b"}', values: 1 1 0+0x5}
      - {series: 'faas_slice_gpu_healthy{gpu="GPU-2", node="n1", instance="a"}', values: 1+0x7}
      - {series: 'faas_slice_gpu_healthy{gpu="GPU-2", node="n1", instance="b"}', values: 1+0x7}
    alert_rule_test:
      - {alertname: FaasSliceGPUUnhealthy, eval_time: 1m, exp_alerts: []}
      - alertname: FaasSliceGPUUnhealthy
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, gpu: GPU-1, node: n1}
            exp_annotations:
              summary: GPU-1 on n1 has a fault
              description: It takes no replicas until it is reset. The provider's log, or kubectl get gpunodes, names the fault.

  - name: a fault fires where there are no nodes
    interval: 1m
    input_series:
      - {series: 'faas_slice_gpu_healthy{gpu="GPU-1", instance="a"}', values: 0+0x5}
    alert_rule_test:
      - alertname: FaasSliceGPUUnhealthy
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, gpu: GPU-1}
            exp_annotations:
              summary: GPU-1 has a fault
              description: It takes no replicas until it is reset. The provider's log, or kubectl get gpunodes, names the fault.

  - name: the first restart for memory fires, as does a later one, and other reasons do not
    interval: 1m
    input_series:
      - {series: 'faas_slice_function_restarts_total{function_name="greedy", instance="a", reason="gpu_memory"}', values: _x5 1+0x34 2+0x30}
      - {series: 'faas_slice_function_restarts_total{function_name="crashing", instance="a", reason="exit"}', values: _x5 1+1x65}
    alert_rule_test:
      - {alertname: FaasSliceReplicaOverMemoryCap, eval_time: 4m, exp_alerts: []}
      - alertname: FaasSliceReplicaOverMemoryCap
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, function_name: greedy}
            exp_annotations:
              summary: A replica of greedy needed more GPU memory than its cap, and was restarted
              description: faas-cli describe gives its peak. Raise kubeshare/gpu_mem, or use smaller batches.
      - {alertname: FaasSliceReplicaOverMemoryCap, eval_time: 25m, exp_alerts: []}
      - alertname: FaasSliceReplicaOverMemoryCap
        eval_time: 41m
        exp_alerts:
          - exp_labels: {severity: warning, function_name: greedy}
            exp_annotations:
              summary: A replica of greedy needed more GPU memory than its cap, and was restarted
              description: faas-cli describe gives its peak. Raise kubeshare/gpu_mem, or use smaller batches.
      - {alertname: FaasSliceReplicaOverMemoryCap, eval_time: 60m, exp_alerts: []}

  - name: a failed scrape does not make an old restart new
    interval: 1m
    input_series:
      - {series: 'faas_slice_function_restarts_total{function_name="greedy", instance="a", reason="gpu_memory"}', values: 1+0x29 stale 1+0x30}
    alert_rule_test:
      - {alertname: FaasSliceReplicaOverMemoryCap, eval_time: 31m, exp_alerts: []}
      - {alertname: FaasSliceReplicaOverMemoryCap, eval_time: 45m, exp_alerts: []}

  - name: restarts fire while they go on, even at a kubelet's longest back-off, and one burst does not
    interval: 1m
    input_series:
      - {series: 'faas_slice_function_restarts_total{function_name="looping", instance="a", reason="exit"}', values: 1+0x5 2+0x5 3+0x5 4+0x5 5+0x20}
      - {series: 'faas_slice_function_restarts_total{function_name="burst", instance="a", reason="other"}', values: 1+0x5 40+0x38}
    alert_rule_test:
      - {alertname: FaasSliceRestartLoop, eval_time: 20m, exp_alerts: []}
      - alertname: FaasSliceRestartLoop
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: warning, function_name: looping, reason: exit}
            exp_annotations:
              summary: Replicas of looping keep being restarted, for the reason exit
              description: faas-cli describe gives the cause, and faas-cli logs a dead replica's last lines.
      - {alertname: FaasSliceRestartLoop, eval_time: 40m, exp_alerts: []}

  - name: refusals fire by their share of all providers' calls, and the caller's own errors do not
    interval: 1m
    input_series:
      - {series: 'gateway_function_invocation_total{function_name="refused", instance="a", code="200"}', values: 0+80x20}
      - {series: 'gateway_function_invocation_total{function_name="refused", instance="a", code="429"}', values: 0+10x20}
      - {series: 'gateway_function_invocation_total{function_name="refused", instance="b", code="503"}', values: 0+10x20}
      - {series: 'gateway_function_invocation_total{function_name="fine", instance="a", code="200"}', values: 0+90x20}
      - {series: 'gateway_function_invocation_total{function_name="fine", instance="a", code="404"}', values: 0+50x20}
      - {series: 'gateway_function_invocation_total{function_name="fine", instance="b", code="500"}', values: 0+2x20}
      - {series: 'gateway_function_invocation_total{function_name="idle", instance="a", code="500"}', values: 7+0x20}
    alert_rule_test:
      - {alertname: FaasSliceCallsFailing, eval_time: 9m, exp_alerts: []}
      - alertname: FaasSliceCallsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, function_name: refused}
            exp_annotations:
              summary: 20% of the calls to refused fail
              description: A refusal's body gives its reason. For the function's own errors, read faas-cli logs.

  - name: failures on replicas fire without a gateway's series, and calls that were tried again do not count
    interval: 1m
    input_series:
      - {series: 'faas_slice_replica_invocations_total{function_name="broken", instance="a", outcome="answered"}', values: 0+90x20}
      - {series: 'faas_slice_replica_invocations_total{function_name="broken", instance="a", outcome="full"}', values: 0+500x20}
      - {series: 'faas_slice_replica_invocations_total{function_name="broken", instance="b", outcome="failed"}', values: 0+5x20}
      - {series: 'faas_slice_replica_invocations_total{function_name="broken", instance="b", outcome="silent"}', values: 0+5x20}
      - {series: 'faas_slice_replica_invocations_total{function_name="retried", instance="a", outcome="answered"}', values: 0+10x20}
      - {series: 'faas_slice_replica_invocations_total{function_name="retried", instance="a", outcome="failed"}', values: 0+0x20}
      - {series: 'faas_slice_replica_invocations_total{function_name="retried", instance="a", outcome="unreachable"}', values: 0+10x20}
    alert_rule_test:
      - alertname: FaasSliceCallsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, function_name: broken}
            exp_annotations:
              summary: 10% of the calls to broken fail
              description: A refusal's body gives its reason. For the function's own errors, read faas-cli logs.

  - name: long waits fire by their share of all providers' calls
    interval: 1m
    input_series:
      - {series: 'faas_slice_function_queue_seconds_bucket{function_name="slow", instance="a", le="1"}', values: 0+50x20}
      - {series: 'faas_slice_function_queue_seconds_bucket{function_name="slow", instance="a", le="5"}', values: 0+50x20}
      - {series: 'faas_slice_function_queue_seconds_bucket{function_name="slow", instance="a", le="+Inf"}', values: 0+50x20}
      - {series: 'faas_slice_function_queue_seconds_bucket{function_name="slow", instance="b", le="1"}', values: 0+10x20}
      - {series: 'faas_slice_function_queue_seconds_bucket{function_name="slow", instance="b", le="5"}', values: 0+50x20}
      - {series: 'faas_slice_function_queue_seconds_bucket{function_name="slow", instance="b", le="+Inf"}', values: 0+50x20}
      - {series: 'faas_slice_function_queue_seconds_bucket{function_name="quick", instance="a", le="1"}', values: 0+95x20}
      - {series: 'faas_slice_function_queue_seconds_bucket{function_name="quick", instance="a", le="5"}', values: 0+95x20}
      - {series: 'faas_slice_function_queue_seconds_bucket{function_name="quick", instance="a", le="+Inf"}', values: 0+95x20}
      - {series: 'faas_slice_function_queue_seconds_bucket{function_name="quick", instance="b", le="1"}', values: 0+0x20}
      - {series: 'faas_slice_function_queue_seconds_bucket{function_name="quick", instance="b", le="5"}', values: 0+5x20}
      - {series: 'faas_slice_function_queue_seconds_bucket{function_name="quick", instance="b", le="+Inf"}', values: 0+5x20}
    alert_rule_test:
      - {alertname: FaasSliceCallsQueueing, eval_time: 9m, exp_alerts: []}
      - alertname: FaasSliceCallsQueueing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, function_name: slow}
            exp_annotations:
              summary: Calls to slow wait over a second for a replica
              description: Raise com.openfaas.scale.max or its slice, or make room for its replicas.

  - name: waiting for a model's own load does not fire, and waiting far longer does
    interval: 1m
    input_series:
      - {series: 'faas_slice_function_queue_seconds_bucket{function_name="loads", instance="a", le="1"}', values: 0+0x20}
      - {series: 'faas_slice_function_queue_seconds_bucket{function_name="loads", instance="a", le="5"}', values: 0+1x20}
      - {series: 'faas_slice_function_queue_seconds_bucket{function_name="loads", instance="a", le="+Inf"}', values: 0+1x20}
      - {series: 'faas_slice_function_queue_seconds_bucket{function_name="starved", instance="a", le="1"}', values: 0+0x20}
      - {series: 'faas_slice_function_queue_seconds_bucket{function_name="starved", instance="a", le="5"}', values: 0+1x20}
      - {series: 'faas_slice_function_queue_seconds_bucket{function_name="starved", instance="a", le="+Inf"}', values: 0+1x20}
      - {series: 'faas_slice_function_next_call_wait_seconds{function_name="loads", instance="b"}', values: 4 0 0 4 0 0 4 0 0 4 0 0 4 0 0 0}
      - {series: 'faas_slice_function_next_call_wait_seconds{function_name="starved", instance="b"}', values: 0.5+0x20}
    alert_rule_test:
      - alertname: FaasSliceCallsQueueing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, function_name: starved}
            exp_annotations:
              summary: Calls to starved wait over a second for a replica
              description: Raise com.openfaas.scale.max or its slice, or make room for its replicas.

  - name: a queue that stands still fires, and one that moves or is empty does not
    interval: 1m
    input_series:
      - {series: 'faas_slice_function_waiting_calls{function_name="still", instance="a"}', values: 3+0x20}
      - {series: 'faas_slice_function_queue_seconds_count{function_name="still", instance="a"}', values: 9+0x20}
      - {series: 'faas_slice_function_waiting_calls{function_name="unserved", instance="b"}', values: 1+0x20}
      - {series: 'faas_slice_function_waiting_calls{function_name="moving", instance="a"}', values: 3+0x20}
      - {series: 'faas_slice_function_queue_seconds_count{function_name="moving", instance="a"}', values: 0+600x20}
      - {series: 'faas_slice_function_waiting_calls{function_name="empty", instance="a"}', values: 0+0x20}
    alert_rule_test:
      - {alertname: FaasSliceCallsQueueing, eval_time: 9m, exp_alerts: []}
      - alertname: FaasSliceCallsQueueing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, function_name: still}
            exp_annotations:
              summary: Calls to still wait over a second for a replica
              description: Raise com.openfaas.scale.max or its slice, or make room for its replicas.
          - exp_labels: {severity: warning, function_name: unserved}
            exp_annotations:
              summary: Calls to unserved wait over a second for a replica
              description: Raise com.openfaas.scale.max or its slice, or make room for its replicas.

  - name: a handover does not fire, and a lasting gap does
    interval: 1m
    input_series:
      - {series: 'faas_slice_leader{instance="a"}', values: 1 1 0+0x10}
      - {series: 'faas_slice_leader{instance="b"}', values: 0 0 0 1 1 1 0+0x6}
    alert_rule_test:
      - {alertname: FaasSliceNoLeader, eval_time: 2m, exp_alerts: []}
      - {alertname: FaasSliceNoLeader, eval_time: 5m, exp_alerts: []}
      - alertname: FaasSliceNoLeader
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No provider leads, so no replica is started, stopped or woken
              description: Check that the providers reach the API server, and can write the Lease faas-slice.

  - name: one machine needs no leader
    interval: 1m
    input_series:
      - {series: 'faas_slice_gpu_healthy{gpu="GPU-1", instance="a"}', values: 1+0x10}
    alert_rule_test:
      - {alertname: FaasSliceNoLeader, eval_time: 9m, exp_alerts: []}
