apiVersion: v1
items:
- apiVersion: faasshare.tum/v1
  kind: FunctionProfile
  metadata:
    creationTimestamp: "2026-12-30T00:03:21Z"
    generation: 1
    name: at-zero
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: at-zero
      uid: 1b208ffe-ab9b-4754-ac1d-09c3c72e479d
    resourceVersion: "1036"
    uid: 247f9c74-2ba0-4f85-93dd-f50fce00fce9
  spec:
    hash: b61a3b8670d9da40
    limitThousandths: 250
    memoryBytes: 2147483648
    mode: spatial
    requestThousandths: 250
    revision: 702024a7
- apiVersion: faasshare.tum/v1
  kind: FunctionProfile
  metadata:
    creationTimestamp: "2026-12-30T00:03:24Z"
    generation: 2
    name: failed
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: failed
      uid: fa94d405-0658-4181-9a4d-1bc0a48a342a
    resourceVersion: "1101"
    uid: 063a7f41-75a0-401b-a40c-48f85b5fda9d
  spec:
    hash: 05f02b2ea47658cd
    limitThousandths: 250
    memoryBytes: 2147483648
    mode: spatial
    requestThousandths: 250
    revision: 3f88c759
- apiVersion: faasshare.tum/v1
  kind: FunctionProfile
  metadata:
    creationTimestamp: "2026-12-30T00:03:52Z"
    generation: 1
    name: hello
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: hello
      uid: 55cc8fd9-fb3c-4c57-b1f4-52fca09a182a
    resourceVersion: "1250"
    uid: d3e92070-4df6-4c80-803e-0b414fb1303b
  spec:
    hash: fff5f761ef301d36
    limitThousandths: 125
    memoryBytes: 2147483648
    mode: spatial
    requestThousandths: 125
    revision: b48e0b0d
- apiVersion: faasshare.tum/v1
  kind: FunctionProfile
  metadata:
    creationTimestamp: "2026-12-30T00:02:58Z"
    generation: 1
    name: parked
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: parked
      uid: 15436215-f72a-4b1b-819d-ea5d52cc1931
    resourceVersion: "797"
    uid: da33e21e-dac0-4ed0-93c6-1d2ffe4191dc
  spec:
    hash: 63e088c8a8147d87
    limitThousandths: 1000
    memoryBytes: 2147483648
    mode: temporal
    revision: 7ab431fb
- apiVersion: faasshare.tum/v1
  kind: FunctionProfile
  metadata:
    creationTimestamp: "2026-12-30T00:03:01Z"
    generation: 2
    name: profiled
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: profiled
      uid: 2a1c71e4-1446-48e4-840a-cc78e288c4ae
    resourceVersion: "944"
    uid: 7c86a65a-8a8b-4bb1-8845-e7448c53f125
  spec:
    hash: 81f023690763139e
    limitThousandths: 125
    memoryBytes: 1342177280
    mode: spatial
    requestThousandths: 125
    revision: 91ce071a
  status:
    code: 4b95a2f2ee80
    results:
    - gpuModel: Simulated 16Gi
      measuredAt: "2026-12-30T00:03:17Z"
      mode: spatial
      simulated: true
      slices:
      - computeThousandths: 125
        loads:
        - callers: 1
          callsPerSecond: 169.8513
          p50Seconds: 0.005865
          p99Seconds: 0.006194
        peakMemoryBytes: 943718400
      - computeThousandths: 250
        loads:
        - callers: 1
          callsPerSecond: 168.3351
          p50Seconds: 0.005903
          p99Seconds: 0.006848
        peakMemoryBytes: 943718400
- apiVersion: faasshare.tum/v1
  kind: FunctionProfile
  metadata:
    creationTimestamp: "2026-12-30T00:02:54Z"
    generation: 1
    name: spatial
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: spatial
      uid: 510dabda-ca2b-41de-ac25-bf5b6e774b4c
    resourceVersion: "726"
    uid: 7616675b-9e8c-40d7-9565-e07bd8fcf17d
  spec:
    hash: c4435949a0257973
    limitThousandths: 250
    memoryBytes: 2147483648
    mode: spatial
    requestThousandths: 250
    revision: 0d9d17e8
- apiVersion: faasshare.tum/v1
  kind: FunctionProfile
  metadata:
    creationTimestamp: "2026-12-30T00:02:56Z"
    generation: 2
    name: temporal
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: temporal
      uid: 30b19ef2-b955-4cb3-beb1-908d7f5d4500
    resourceVersion: "792"
    uid: c1ab23ff-15f3-4dc4-9675-cd156c2f42af
  spec:
    hash: 329bcbdf897bbbee
    limitThousandths: 500
    memoryBytes: 2147483648
    mode: temporal
    requestThousandths: 300
    revision: 1badc883
- apiVersion: faasshare.tum/v1
  kind: FunctionProfile
  metadata:
    creationTimestamp: "2026-12-30T00:03:46Z"
    generation: 2
    name: updating
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: updating
      uid: e025dd14-46db-4c20-869f-f930eca0f07c
    resourceVersion: "1211"
    uid: ef95795c-1de6-489a-be19-acbc2d04fc44
  spec:
    hash: 731b9a9d0525ba5d
    limitThousandths: 125
    memoryBytes: 2147483648
    mode: spatial
    requestThousandths: 125
    revision: 10ca8ee7
kind: List
metadata:
  resourceVersion: ""
