# Alert rules for Prometheus. docs/monitoring.md says what to do about each.
# Every provider counts its own calls, so those are summed. All of them show the same GPUs, so those are not.
groups:
  - name: faas-slice
    rules:
      - alert: FaasSliceReplicasWaiting
        # Only the leader has this series, and the two minutes bridge a change of leader.
        expr: max by (function_name) (max_over_time(faas_slice_function_waiting_replicas[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Replicas of {{ $labels.function_name }} wait to be placed"
          description: faas-cli describe says what they need, and why no GPU has it.

      - alert: FaasSliceGPUUnhealthy
        expr: min by (node, gpu) (faas_slice_gpu_healthy) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.gpu }}{{ with $labels.node }} on {{ . }}{{ end }} has a fault"
          description: It takes no replicas until it is reset. The provider's log, or kubectl get gpunodes, names the fault.

      - alert: FaasSliceReplicaOverMemoryCap
        # A series appears with its first restart, which increase() does not see. So a new series counts too.
        expr: |
          sum by (function_name) (
            (
              max_over_time(faas_slice_function_restarts_total{reason="gpu_memory"}[15m])
              unless last_over_time(faas_slice_function_restarts_total[15m] offset 15m)
            )
            or increase(faas_slice_function_restarts_total{reason="gpu_memory"}[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "A replica of {{ $labels.function_name }} needed more GPU memory than its cap, and was restarted"
          description: faas-cli describe gives its peak. Raise kubeshare/gpu_mem, or use smaller batches.

      - alert: FaasSliceRestartLoop
        # One burst, as when an MPS server dies, has left the window before the alert is due.
        expr: sum by (function_name, reason) (increase(faas_slice_function_restarts_total[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "Replicas of {{ $labels.function_name }} keep being restarted, for the reason {{ $labels.reason }}"
          description: faas-cli describe gives the cause, and faas-cli logs a dead replica's last lines.

      - alert: FaasSliceCallsFailing
        # Statuses include the calls that never had a replica. Outcomes include the replies that broke off after a 200.
        # A call that was unreachable or full goes on to another replica, so it is not counted twice.
        expr: |
          sum by (function_name) (rate(gateway_function_invocation_total{code=~"5..|429"}[5m]))
            / sum by (function_name) (rate(gateway_function_invocation_total[5m])) > 0.05
          or
          sum by (function_name) (rate(faas_slice_replica_invocations_total{outcome=~"failed|silent"}[5m]))
            / sum by (function_name) (rate(faas_slice_replica_invocations_total{outcome!~"unreachable|full"}[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.function_name }} fail"
          description: A refusal's body gives its reason. For the function's own errors, read faas-cli logs.

      - alert: FaasSliceCallsQueueing
        # A wait is recorded only once it is over, so a queue that does not move needs the second half.
        # A model that takes turns makes calls wait for its wake or its load by design, so it may take three times that.
        expr: |
          (
            histogram_quantile(0.9, sum by (function_name, le) (rate(faas_slice_function_queue_seconds_bucket[5m]))) > 1
            unless histogram_quantile(0.9, sum by (function_name, le) (rate(faas_slice_function_queue_seconds_bucket[5m])))
              <= 1 + 3 * max by (function_name) (max_over_time(faas_slice_function_next_call_wait_seconds[10m]))
          )
          or (
            sum by (function_name) (faas_slice_function_waiting_calls) > 0
            unless sum by (function_name) (rate(faas_slice_function_queue_seconds_count[5m])) > 0
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Calls to {{ $labels.function_name }} wait over a second for a replica"
          description: Raise com.openfaas.scale.max or its slice, or make room for its replicas.

      - alert: FaasSliceNoLeader
        # One machine has no such series.
        expr: max(faas_slice_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No provider leads, so no replica is started, stopped or woken
          description: Check that the providers reach the API server, and can write the Lease faas-slice.
