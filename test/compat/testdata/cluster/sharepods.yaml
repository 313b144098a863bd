apiVersion: v1
items:
- apiVersion: faasshare.tum/v1
  kind: SharePod
  metadata:
    annotations:
      faas-slice/as-deployed: '{}'
      faas-slice/count: '{"replicas":0,"reason":"it had no call for 1s"}'
      faas-slice/deploys: "1"
      kubeshare/gpu_mem: 2Gi
      kubeshare/gpu_request: "0.25"
    creationTimestamp: "2026-12-30T00:03:21Z"
    generation: 2
    labels:
      com.openfaas.scale.zero: "true"
      com.openfaas.scale.zero-duration: 1s
    name: at-zero
    namespace: openfaas-fn
    resourceVersion: "1063"
    uid: 1b208ffe-ab9b-4754-ac1d-09c3c72e479d
  spec:
    podSpec:
      containers:
      - image: localhost/testfn:1
        name: at-zero
        ports:
        - containerPort: 8080
          name: http
        resources: {}
    replicas: 0
  status:
    availableReplicas: 0
    conditions:
    - lastTransitionTime: "2026-12-30T00:03:24Z"
      message: 'scaled to 0 replicas: it had no call for 1s'
      observedGeneration: 2
      reason: ScaledToZero
      status: "False"
      type: Ready
    readyReplicas: 0
    readyRevision: 702024a7
    readyVersion:
      annotations:
        faas-slice/as-deployed: '{}'
        faas-slice/count: '{"replicas":1}'
        faas-slice/deploys: "1"
        kubeshare/gpu_mem: 2Gi
        kubeshare/gpu_request: "0.25"
      labels:
        com.openfaas.scale.zero: "true"
        com.openfaas.scale.zero-duration: 1s
      podSpec:
        containers:
        - image: localhost/testfn:1
          name: at-zero
          ports:
          - containerPort: 8080
            name: http
          resources: {}
    replicas: 0
    selector: faas_function=at-zero
    slice: 0.25, 2Gi, spatial
- apiVersion: faasshare.tum/v1
  kind: SharePod
  metadata:
    annotations:
      faas-slice/as-deployed: '{}'
      faas-slice/count: '{"replicas":3,"reason":"it was set by hand","floor":3,"floorSince":"2026-12-30T00:03:19.402Z"}'
      faas-slice/deploys: "1"
    creationTimestamp: "2026-12-30T00:03:17Z"
    generation: 2
    labels:
      com.openfaas.scale.down.window: 1h
      com.openfaas.scale.max: "5"
    name: by-hand
    namespace: openfaas-fn
    resourceVersion: "1030"
    uid: 112cb490-58e3-4b21-ad64-1fe77a269a96
  spec:
    podSpec:
      containers:
      - image: localhost/testfn:1
        name: by-hand
        ports:
        - containerPort: 8080
          name: http
        resources: {}
    replicas: 3
  status:
    availableReplicas: 3
    conditions:
    - lastTransitionTime: "2026-12-30T00:03:21Z"
      message: '3 of 3 replicas ready; scaled to 3: it was set by hand'
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: Ready
    readyReplicas: 3
    readyRevision: cb5b7d73
    readyVersion:
      annotations:
        faas-slice/as-deployed: '{}'
        faas-slice/count: '{"replicas":1}'
        faas-slice/deploys: "1"
      labels:
        com.openfaas.scale.down.window: 1h
        com.openfaas.scale.max: "5"
      podSpec:
        containers:
        - image: localhost/testfn:1
          name: by-hand
          ports:
          - containerPort: 8080
            name: http
          resources: {}
    replicas: 3
    selector: faas_function=by-hand
    slice: CPU
- apiVersion: faasshare.tum/v1
  kind: SharePod
  metadata:
    annotations:
      com.openfaas.ready.http.path: /ready
      faas-slice/args: --
      faas-slice/as-deployed: '{"secrets":["token"]}'
      faas-slice/calls: spatial
      faas-slice/count: '{"replicas":2}'
      faas-slice/deploys: "3"
      faas-slice/pushes: "1"
      faas-slice/routing: fastest
      faas-slice/secret-env: TOKEN=token
    creationTimestamp: "2026-12-30T00:02:46Z"
    generation: 2
    labels:
      com.openfaas.scale.max: "2"
      com.openfaas.scale.min: "2"
      team: vision
    name: cpu
    namespace: openfaas-fn
    resourceVersion: "783"
    uid: 2bb7bba3-fc5a-4e0b-a493-c8a99ea7353a
  spec:
    podSpec:
      containers:
      - env:
        - name: VERSION
          value: "2"
        - name: max_inflight
          value: "4"
        image: localhost/testfn:1
        name: cpu
        ports:
        - containerPort: 8080
          name: http
        resources: {}
        volumeMounts:
        - mountPath: /var/openfaas/secrets
          name: openfaas-secrets
          readOnly: true
      volumes:
      - name: openfaas-secrets
        projected:
          sources:
          - secret:
              name: token
    replicas: 2
  status:
    availableReplicas: 2
    conditions:
    - lastTransitionTime: "2026-12-30T00:02:54Z"
      message: 2 of 2 replicas ready
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: Ready
    readyReplicas: 2
    readyRevision: 4814dda1
    readyVersion:
      annotations:
        com.openfaas.ready.http.path: /ready
        faas-slice/args: --
        faas-slice/as-deployed: '{"secrets":["token"]}'
        faas-slice/calls: spatial
        faas-slice/count: '{"replicas":2}'
        faas-slice/deploys: "3"
        faas-slice/pushes: "1"
        faas-slice/routing: fastest
        faas-slice/secret-env: TOKEN=token
      labels:
        com.openfaas.scale.max: "2"
        com.openfaas.scale.min: "2"
        team: vision
      podSpec:
        containers:
        - env:
          - name: VERSION
            value: "2"
          - name: max_inflight
            value: "4"
          image: localhost/testfn:1
          name: cpu
          ports:
          - containerPort: 8080
            name: http
          resources: {}
          volumeMounts:
          - mountPath: /var/openfaas/secrets
            name: openfaas-secrets
            readOnly: true
        volumes:
        - name: openfaas-secrets
          projected:
            sources:
            - secret:
                name: token
    replicas: 2
    selector: faas_function=cpu
    slice: CPU
- apiVersion: faasshare.tum/v1
  kind: SharePod
  metadata:
    annotations:
      faas-slice/as-deployed: '{}'
      faas-slice/count: '{"replicas":1}'
      faas-slice/deploys: "2"
      kubeshare/gpu_mem: 2Gi
      kubeshare/gpu_request: "0.25"
    creationTimestamp: "2026-12-30T00:03:24Z"
    generation: 2
    name: failed
    namespace: openfaas-fn
    resourceVersion: "1252"
    uid: fa94d405-0658-4181-9a4d-1bc0a48a342a
  spec:
    podSpec:
      containers:
      - env:
        - name: TESTFN_FLAGS
          value: -crash
        - name: VERSION
          value: "2"
        image: localhost/testfn:1
        name: failed
        ports:
        - containerPort: 8080
          name: http
        resources: {}
    replicas: 1
  status:
    availableReplicas: 1
    conditions:
    - lastTransitionTime: "2026-12-30T00:03:26Z"
      message: '1 of 1 replicas ready, 1 of them an older version; the new version
        did not become ready, so the previous one runs in its place until it does
        or you deploy again: it exited with code 3; on simulated GPUs'
      observedGeneration: 2
      reason: Failing
      status: "False"
      type: Ready
    failedRevision: 3f88c759
    failure: it exited with code 3
    lastWords:
      lines:
      - text: the weights are missing
        time: "2026-12-30T00:03:43.840112443Z"
      replica: failed-3f88c759-0
    readyReplicas: 1
    readyRevision: 6a3e00e7
    readyVersion:
      annotations:
        faas-slice/as-deployed: '{}'
        faas-slice/count: '{"replicas":1}'
        faas-slice/deploys: "1"
        kubeshare/gpu_mem: 2Gi
        kubeshare/gpu_request: "0.25"
      podSpec:
        containers:
        - env:
          - name: VERSION
            value: "1"
          image: localhost/testfn:1
          name: failed
          ports:
          - containerPort: 8080
            name: http
          resources: {}
    replicas: 1
    selector: faas_function=failed
    slice: 0.25, 2Gi, spatial
- apiVersion: faasshare.tum/v1
  kind: SharePod
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"faasshare.tum/v1","kind":"SharePod","metadata":{"annotations":{"kubeshare/gpu_mem":"2Gi","kubeshare/gpu_request":"0.125"},"name":"hello","namespace":"openfaas-fn"},"spec":{"podSpec":{"containers":[{"image":"localhost/testfn:1","name":"hello"}]},"replicas":2}}
      kubeshare/gpu_mem: 2Gi
      kubeshare/gpu_request: "0.125"
    creationTimestamp: "2026-12-30T00:03:52Z"
    generation: 1
    name: hello
    namespace: openfaas-fn
    resourceVersion: "1308"
    uid: 55cc8fd9-fb3c-4c57-b1f4-52fca09a182a
  spec:
    podSpec:
      containers:
      - image: localhost/testfn:1
        name: hello
    replicas: 2
  status:
    availableReplicas: 2
    conditions:
    - lastTransitionTime: "2026-12-30T00:03:56Z"
      message: 2 of 2 replicas ready; on simulated GPUs
      observedGeneration: 1
      reason: Ready
      status: "True"
      type: Ready
    readyReplicas: 2
    readyRevision: b48e0b0d
    readyVersion:
      annotations:
        kubeshare/gpu_mem: 2Gi
        kubeshare/gpu_request: "0.125"
      podSpec:
        containers:
        - image: localhost/testfn:1
          name: hello
    replicas: 2
    selector: faas_function=hello
    slice: 0.125, 2Gi, spatial
- apiVersion: faasshare.tum/v1
  kind: SharePod
  metadata:
    annotations:
      faas-slice/as-deployed: '{"requests":{"cpu":"20m"}}'
      faas-slice/count: '{"replicas":1}'
      faas-slice/deploys: "1"
    creationTimestamp: "2026-12-30T00:03:44Z"
    generation: 1
    labels:
      com.openfaas.scale.max: "3"
      com.openfaas.scale.target: "60"
      com.openfaas.scale.type: hpa
    name: hpa
    namespace: openfaas-fn
    resourceVersion: "1186"
    uid: 79203fd0-2f3f-4bb4-b22e-d24a545fedd4
  spec:
    podSpec:
      containers:
      - image: localhost/testfn:1
        name: hpa
        ports:
        - containerPort: 8080
          name: http
        resources:
          requests:
            cpu: 20m
    replicas: 1
  status:
    availableReplicas: 1
    conditions:
    - lastTransitionTime: "2026-12-30T00:03:46Z"
      message: 1 of 1 replicas ready; scaled by the HPA hpa
      observedGeneration: 1
      reason: Ready
      status: "True"
      type: Ready
    readyReplicas: 1
    readyRevision: dfc3d952
    readyVersion:
      annotations:
        faas-slice/as-deployed: '{"requests":{"cpu":"20m"}}'
        faas-slice/count: '{"replicas":1}'
        faas-slice/deploys: "1"
      labels:
        com.openfaas.scale.max: "3"
        com.openfaas.scale.target: "60"
        com.openfaas.scale.type: hpa
      podSpec:
        containers:
        - image: localhost/testfn:1
          name: hpa
          ports:
          - containerPort: 8080
            name: http
          resources:
            requests:
              cpu: 20m
    replicas: 1
    selector: faas_function=hpa
    slice: CPU
- apiVersion: faasshare.tum/v1
  kind: SharePod
  metadata:
    annotations:
      faas-slice/as-deployed: '{}'
      faas-slice/count: '{"replicas":1}'
      faas-slice/deploys: "1"
      faas-slice/park-after: 1s
      kubeshare/gpu_mem: 2Gi
    creationTimestamp: "2026-12-30T00:02:58Z"
    generation: 1
    name: parked
    namespace: openfaas-fn
    resourceVersion: "830"
    uid: 15436215-f72a-4b1b-819d-ea5d52cc1931
  spec:
    podSpec:
      containers:
      - image: localhost/testfn:1
        name: parked
        ports:
        - containerPort: 8080
          name: http
        resources: {}
    replicas: 1
  status:
    availableReplicas: 1
    conditions:
    - lastTransitionTime: "2026-12-30T00:03:00Z"
      message: 1 of 1 replicas ready, 1 parked; on simulated GPUs
      observedGeneration: 1
      reason: Ready
      status: "True"
      type: Ready
    readyReplicas: 1
    readyRevision: 7ab431fb
    readyVersion:
      annotations:
        faas-slice/as-deployed: '{}'
        faas-slice/count: '{"replicas":1}'
        faas-slice/deploys: "1"
        faas-slice/park-after: 1s
        kubeshare/gpu_mem: 2Gi
      podSpec:
        containers:
        - image: localhost/testfn:1
          name: parked
          ports:
          - containerPort: 8080
            name: http
          resources: {}
    replicas: 1
    selector: faas_function=parked
    slice: 2Gi, temporal
- apiVersion: faasshare.tum/v1
  kind: SharePod
  metadata:
    annotations:
      faas-slice/amended: "true"
      faas-slice/as-deployed: '{}'
      faas-slice/count: '{"replicas":1}'
      faas-slice/deploys: "1"
      kubeshare/gpu_mem: 1.25Gi
      kubeshare/gpu_request: "0.125"
    creationTimestamp: "2026-12-30T00:03:01Z"
    generation: 1
    name: profiled
    namespace: openfaas-fn
    resourceVersion: "1055"
    uid: 2a1c71e4-1446-48e4-840a-cc78e288c4ae
  spec:
    podSpec:
      containers:
      - env:
        - name: FAAS_SLICE_SIMULATED_MEMORY
          value: 900Mi
        - name: max_inflight
          value: "1"
        image: localhost/testfn:1
        name: profiled
        ports:
        - containerPort: 8080
          name: http
        resources: {}
    replicas: 1
  status:
    availableReplicas: 1
    conditions:
    - lastTransitionTime: "2026-12-30T00:03:19Z"
      message: 1 of 1 replicas ready; on simulated GPUs
      observedGeneration: 1
      reason: Ready
      status: "True"
      type: Ready
    readyReplicas: 1
    readyRevision: 91ce071a
    readyVersion:
      annotations:
        faas-slice/amended: "true"
        faas-slice/as-deployed: '{}'
        faas-slice/count: '{"replicas":1}'
        faas-slice/deploys: "1"
        kubeshare/gpu_mem: 1.25Gi
        kubeshare/gpu_request: "0.125"
      podSpec:
        containers:
        - env:
          - name: FAAS_SLICE_SIMULATED_MEMORY
            value: 900Mi
          - name: max_inflight
            value: "1"
          image: localhost/testfn:1
          name: profiled
          ports:
          - containerPort: 8080
            name: http
          resources: {}
    replicas: 1
    selector: faas_function=profiled
    slice: 0.125, 1.25Gi, spatial
- apiVersion: faasshare.tum/v1
  kind: SharePod
  metadata:
    annotations:
      com.openfaas.ready.http.path: /ready
      faas-slice/as-deployed: '{}'
      faas-slice/count: '{"replicas":1}'
      faas-slice/deploys: "2"
      faas-slice/start-timeout: 24h
    creationTimestamp: "2026-12-30T00:04:41Z"
    generation: 2
    name: rolling
    namespace: openfaas-fn
    resourceVersion: "1427"
    uid: 076e0f95-2e30-4759-817e-6b190d14a9cd
  spec:
    podSpec:
      containers:
      - env:
        - name: TESTFN_FLAGS
          value: -ready-after=24h
        - name: VERSION
          value: "2"
        image: localhost/testfn:1
        name: rolling
        ports:
        - containerPort: 8080
          name: http
        resources: {}
    replicas: 1
  status:
    availableReplicas: 1
    conditions:
    - lastTransitionTime: "2026-12-30T00:04:43Z"
      message: '1 of 1 replicas ready, 1 of them an older version; 1 starting since
        2026-12-30T00:04:43Z: /ready answers 503'
      observedGeneration: 2
      reason: Starting
      status: "False"
      type: Ready
    readyReplicas: 1
    readyRevision: f168671a
    readyVersion:
      annotations:
        com.openfaas.ready.http.path: /ready
        faas-slice/as-deployed: '{}'
        faas-slice/count: '{"replicas":1}'
        faas-slice/deploys: "1"
      podSpec:
        containers:
        - env:
          - name: VERSION
            value: "1"
          image: localhost/testfn:1
          name: rolling
          ports:
          - containerPort: 8080
            name: http
          resources: {}
    replicas: 2
    selector: faas_function=rolling
    slice: CPU
- apiVersion: faasshare.tum/v1
  kind: SharePod
  metadata:
    annotations:
      faas-slice/as-deployed: '{}'
      faas-slice/count: '{"replicas":1}'
      faas-slice/deploys: "1"
      faas-slice/openai-model: tiny
      kubeshare/gpu_mem: 2Gi
      kubeshare/gpu_request: "0.25"
    creationTimestamp: "2026-12-30T00:02:54Z"
    generation: 1
    name: spatial
    namespace: openfaas-fn
    resourceVersion: "755"
    uid: 510dabda-ca2b-41de-ac25-bf5b6e774b4c
  spec:
    podSpec:
      containers:
      - image: localhost/testfn:1
        name: spatial
        ports:
        - containerPort: 8080
          name: http
        resources: {}
    replicas: 1
  status:
    availableReplicas: 1
    conditions:
    - lastTransitionTime: "2026-12-30T00:02:56Z"
      message: 1 of 1 replicas ready; on simulated GPUs
      observedGeneration: 1
      reason: Ready
      status: "True"
      type: Ready
    readyReplicas: 1
    readyRevision: 0d9d17e8
    readyVersion:
      annotations:
        faas-slice/as-deployed: '{}'
        faas-slice/count: '{"replicas":1}'
        faas-slice/deploys: "1"
        faas-slice/openai-model: tiny
        kubeshare/gpu_mem: 2Gi
        kubeshare/gpu_request: "0.25"
      podSpec:
        containers:
        - image: localhost/testfn:1
          name: spatial
          ports:
          - containerPort: 8080
            name: http
          resources: {}
    replicas: 1
    selector: faas_function=spatial
    slice: 0.25, 2Gi, spatial
- apiVersion: faasshare.tum/v1
  kind: SharePod
  metadata:
    annotations:
      faas-slice/as-deployed: '{}'
      faas-slice/count: '{"replicas":1}'
      faas-slice/deploys: "1"
      faas-slice/sharing: temporal
      kubeshare/gpu_limit: "0.5"
      kubeshare/gpu_mem: 2Gi
      kubeshare/gpu_request: "0.3"
    creationTimestamp: "2026-12-30T00:02:56Z"
    generation: 1
    name: temporal
    namespace: openfaas-fn
    resourceVersion: "790"
    uid: 30b19ef2-b955-4cb3-beb1-908d7f5d4500
  spec:
    podSpec:
      containers:
      - image: localhost/testfn:1
        name: temporal
        ports:
        - containerPort: 8080
          name: http
        resources: {}
    replicas: 1
  status:
    availableReplicas: 1
    conditions:
    - lastTransitionTime: "2026-12-30T00:02:58Z"
      message: 1 of 1 replicas ready; on simulated GPUs
      observedGeneration: 1
      reason: Ready
      status: "True"
      type: Ready
    readyReplicas: 1
    readyRevision: 1badc883
    readyVersion:
      annotations:
        faas-slice/as-deployed: '{}'
        faas-slice/count: '{"replicas":1}'
        faas-slice/deploys: "1"
        faas-slice/sharing: temporal
        kubeshare/gpu_limit: "0.5"
        kubeshare/gpu_mem: 2Gi
        kubeshare/gpu_request: "0.3"
      podSpec:
        containers:
        - image: localhost/testfn:1
          name: temporal
          ports:
          - containerPort: 8080
            name: http
          resources: {}
    replicas: 1
    selector: faas_function=temporal
    slice: 0.30 to 0.50, 2Gi, temporal
- apiVersion: faasshare.tum/v1
  kind: SharePod
  metadata:
    annotations:
      com.openfaas.ready.http.path: /ready
      faas-slice/as-deployed: '{}'
      faas-slice/count: '{"replicas":1}'
      faas-slice/deploys: "2"
      faas-slice/start-timeout: 24h
      kubeshare/gpu_mem: 2Gi
      kubeshare/gpu_request: "0.125"
    creationTimestamp: "2026-12-30T00:03:46Z"
    generation: 2
    name: updating
    namespace: openfaas-fn
    resourceVersion: "1255"
    uid: e025dd14-46db-4c20-869f-f930eca0f07c
  spec:
    podSpec:
      containers:
      - env:
        - name: TESTFN_FLAGS
          value: -ready-after=24h
        - name: VERSION
          value: "2"
        image: localhost/testfn:1
        name: updating
        ports:
        - containerPort: 8080
          name: http
        resources: {}
    replicas: 1
  status:
    availableReplicas: 0
    conditions:
    - lastTransitionTime: "2026-12-30T00:03:48Z"
      message: '0 of 1 replicas ready; 1 starting since 2026-12-30T00:03:50Z: /ready
        answers 503; on simulated GPUs'
      observedGeneration: 2
      reason: Starting
      status: "False"
      type: Ready
    readyReplicas: 0
    readyRevision: a2244588
    readyVersion:
      annotations:
        com.openfaas.ready.http.path: /ready
        faas-slice/as-deployed: '{}'
        faas-slice/count: '{"replicas":1}'
        faas-slice/deploys: "1"
        kubeshare/gpu_mem: 2Gi
        kubeshare/gpu_request: "0.125"
      podSpec:
        containers:
        - env:
          - name: VERSION
            value: "1"
          image: localhost/testfn:1
          name: updating
          ports:
          - containerPort: 8080
            name: http
          resources: {}
    replicas: 1
    selector: faas_function=updating
    slice: 0.125, 2Gi, spatial
- apiVersion: faasshare.tum/v1
  kind: SharePod
  metadata:
    annotations:
      faas-slice/as-deployed: '{"secrets":["token"]}'
      faas-slice/count: '{"replicas":1}'
      faas-slice/deploys: "1"
      faas-slice/secret-env: TOKEN=token
    creationTimestamp: "2026-12-30T00:02:51Z"
    generation: 1
    name: cpu
    namespace: staging
    resourceVersion: "711"
    uid: 9b5abb4a-c719-4194-b32a-6dc616a6b4e2
  spec:
    podSpec:
      containers:
      - env:
        - name: VERSION
          value: staging
        image: localhost/testfn:1
        name: cpu
        ports:
        - containerPort: 8080
          name: http
        resources: {}
        volumeMounts:
        - mountPath: /var/openfaas/secrets
          name: openfaas-secrets
          readOnly: true
      volumes:
      - name: openfaas-secrets
        projected:
          sources:
          - secret:
              name: token
    replicas: 1
  status:
    availableReplicas: 1
    conditions:
    - lastTransitionTime: "2026-12-30T00:02:54Z"
      message: 1 of 1 replicas ready
      observedGeneration: 1
      reason: Ready
      status: "True"
      type: Ready
    readyReplicas: 1
    readyRevision: 7c986f40
    readyVersion:
      annotations:
        faas-slice/as-deployed: '{"secrets":["token"]}'
        faas-slice/count: '{"replicas":1}'
        faas-slice/deploys: "1"
        faas-slice/secret-env: TOKEN=token
      podSpec:
        containers:
        - env:
          - name: VERSION
            value: staging
          image: localhost/testfn:1
          name: cpu
          ports:
          - containerPort: 8080
            name: http
          resources: {}
          volumeMounts:
          - mountPath: /var/openfaas/secrets
            name: openfaas-secrets
            readOnly: true
        volumes:
        - name: openfaas-secrets
          projected:
            sources:
            - secret:
                name: token
    replicas: 1
    selector: faas_function=cpu
    slice: CPU
kind: List
metadata:
  resourceVersion: ""
