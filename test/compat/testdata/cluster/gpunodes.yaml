apiVersion: v1
items:
- apiVersion: faasshare.tum/v1
  kind: GPUNode
  metadata:
    creationTimestamp: "2026-12-30T00:02:35Z"
    generation: 1
    name: node1
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: node1
      uid: 90764606-bfae-4d86-af4c-0d98450bab8e
    resourceVersion: "1277"
    uid: e736b0ee-ddf5-46d8-b976-109e25eede59
  status:
    address: 10.244.1.3:8083
    booked: 1.00 of 1 GPUs, 11.25Gi of 16Gi
    bookings:
    - computeThousandths: 1000
      memoryBytes: 12079595520
      mode: spatial
      replicas: 6
      uuid: GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5
    bootID: 00000000-0000-4000-8000-000000000001
    gpus:
    - gate: true
      healthy: true
      memoryBytes: 17179869184
      model: Simulated 16Gi
      mps: true
      simulated: true
      totalMemoryBytes: 17716740096
      uuid: GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5
    pods:
    - listening: '[::]:8080'
      uid: 3f73287f-a7d3-46ff-8d00-581c4f7e273b
    profiles:
    - hash: 05f02b2ea47658cd
      name: failed
      namespace: openfaas-fn
    - hash: fff5f761ef301d36
      name: hello
      namespace: openfaas-fn
    - hash: 81f023690763139e
      name: profiled
      namespace: openfaas-fn
    - hash: c4435949a0257973
      name: spatial
      namespace: openfaas-fn
    - hash: 731b9a9d0525ba5d
      name: updating
      namespace: openfaas-fn
- apiVersion: faasshare.tum/v1
  kind: GPUNode
  metadata:
    creationTimestamp: "2026-12-30T00:02:35Z"
    generation: 1
    name: node2
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: node2
      uid: 6d804160-2e65-4243-bb0d-36a4d00eb4c1
    resourceVersion: "1426"
    uid: e02a7f2b-92e6-41c9-8fc5-5f2f7f8d100a
  status:
    address: 10.244.2.4:8083
    booked: 0.30 of 1 GPUs, 2Gi of 16Gi
    bookings:
    - computeThousandths: 300
      memoryBytes: 2147483648
      mode: temporal
      replicas: 2
      uuid: GPU-cf37a332-a21e-5b7d-9d1b-37ad45dc6504
    bootID: 00000000-0000-4000-8000-000000000001
    gpus:
    - gate: true
      healthy: true
      memoryBytes: 17179869184
      model: Simulated 16Gi
      mps: true
      simulated: true
      totalMemoryBytes: 17716740096
      uuid: GPU-cf37a332-a21e-5b7d-9d1b-37ad45dc6504
    pods:
    - listening: '[::]:8080'
      uid: 9c30d14a-4161-4108-b490-4ad9d681b88e
    - obeyed: parked 2026-12-30T00:03:01.266792162Z
      requestThousandths: 125
      uid: bd162052-0bf4-4bf5-b226-b86a96b4b79c
    - requestThousandths: 300
      uid: c6c98282-0ff5-433d-b6d9-a63900d3b986
    profiles:
    - hash: 63e088c8a8147d87
      name: parked
      namespace: openfaas-fn
    - hash: 329bcbdf897bbbee
      name: temporal
      namespace: openfaas-fn
kind: List
metadata:
  resourceVersion: ""
