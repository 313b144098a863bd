apiVersion: v1
items:
- apiVersion: faasshare.tum/v1
  kind: FunctionGroup
  metadata:
    creationTimestamp: "2026-12-30T00:03:44Z"
    generation: 1
    name: chain
    namespace: openfaas-fn
    resourceVersion: "1161"
    uid: aa4748d4-ec1c-40d9-bfc7-09fffbd3f9fb
  spec:
    members:
    - dependencies:
      - profiled
      name: temporal
    - name: profiled
    order: ReverseKahn
  status:
    conditions:
    - lastTransitionTime: "2026-12-30T00:03:44Z"
      message: ""
      observedGeneration: 1
      reason: Acyclic
      status: "True"
      type: Acyclic
    - lastTransitionTime: "2026-12-30T00:03:44Z"
      message: ""
      observedGeneration: 1
      reason: Deployed
      status: "True"
      type: Deployed
    - lastTransitionTime: "2026-12-30T00:03:44Z"
      message: ""
      observedGeneration: 1
      reason: OrderKnown
      status: "True"
      type: OrderKnown
    members:
    - index: 1
      name: profiled
      runningReplicas: 1
    - index: 2
      name: temporal
      runningReplicas: 1
    order: ReverseKahn
    orderedAt: "2026-12-30T00:03:44Z"
    runningReplicas: 2
- apiVersion: faasshare.tum/v1
  kind: FunctionGroup
  metadata:
    creationTimestamp: "2026-12-30T00:02:46Z"
    generation: 1
    labels:
      faas-slice/derived: "true"
    name: cpu.calls
    namespace: openfaas-fn
    resourceVersion: "754"
    uid: 4f88140e-bddb-4747-8e9e-e6b26fe3271a
  spec:
    members:
    - dependencies:
      - spatial
      name: cpu
    - name: spatial
  status:
    conditions:
    - lastTransitionTime: "2026-12-30T00:02:46Z"
      message: ""
      observedGeneration: 1
      reason: Acyclic
      status: "True"
      type: Acyclic
    - lastTransitionTime: "2026-12-30T00:02:54Z"
      message: ""
      observedGeneration: 1
      reason: Deployed
      status: "True"
      type: Deployed
    - lastTransitionTime: "2026-12-30T00:02:46Z"
      message: ""
      observedGeneration: 1
      reason: OrderKnown
      status: "True"
      type: OrderKnown
    members:
    - index: 1
      name: cpu
      runningReplicas: 2
    - index: 2
      name: spatial
      runningReplicas: 1
    order: KahnSort
    orderedAt: "2026-12-30T00:02:46Z"
    runningReplicas: 3
kind: List
metadata:
  resourceVersion: ""
