apiVersion: v1
items:
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata:
    annotations:
      faas-slice/instance: 480d3e6f-8494-4cdd-bb69-27bb0479171d
      faas-slice/written: 8ef4e271a8260bf3
    creationTimestamp: "2026-12-30T00:03:44Z"
    labels:
      com.openfaas.scale.max: "3"
      com.openfaas.scale.target: "60"
      com.openfaas.scale.type: hpa
    name: hpa
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: hpa
      uid: 79203fd0-2f3f-4bb4-b22e-d24a545fedd4
    resourceVersion: "1317"
    uid: 583eafc3-a937-4eab-8e62-458d3cf97184
  spec:
    maxReplicas: 3
    metrics:
    - resource:
        name: cpu
        target:
          averageUtilization: 60
          type: Utilization
      type: Resource
    minReplicas: 1
    scaleTargetRef:
      apiVersion: faasshare.tum/v1
      kind: SharePod
      name: hpa
  status:
    conditions:
    - lastTransitionTime: "2026-12-30T00:03:59Z"
      message: the HPA controller was able to get the target's current scale
      reason: SucceededGetScale
      status: "True"
      type: AbleToScale
    - lastTransitionTime: "2026-12-30T00:03:59Z"
      message: 'the HPA was unable to compute the replica count: failed to get cpu
        utilization: unable to get metrics for resource cpu: unable to fetch metrics
        from resource metrics API: the server could not find the requested resource
        (get pods.metrics.k8s.io)'
      reason: FailedGetResourceMetric
      status: "False"
      type: ScalingActive
    currentMetrics:
    - type: ""
    currentReplicas: 1
    desiredReplicas: 0
kind: List
metadata:
  resourceVersion: ""
