apiVersion: v1
items:
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      faas-slice/stop-seconds: "5"
    creationTimestamp: "2026-12-30T00:03:17Z"
    generation: 1
    labels:
      app: by-hand
      controller: by-hand
      faas-slice/revision: cb5b7d73
      faas_function: by-hand
    name: by-hand-cb5b7d73-0
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: by-hand
      uid: 112cb490-58e3-4b21-ad64-1fe77a269a96
    resourceVersion: "986"
    uid: 0b1a1f22-6345-473a-a4b2-80360026c400
  spec:
    containers:
    - env:
      - name: OPENFAAS_NAME
        value: by-hand
      - name: CUDA_VISIBLE_DEVICES
      - name: NVIDIA_VISIBLE_DEVICES
        value: void
      image: localhost/testfn:1
      imagePullPolicy: IfNotPresent
      lifecycle:
        preStop:
          httpGet:
            host: 10.96.4.164
            path: /drain/openfaas-fn/by-hand-cb5b7d73-0
            port: 8082
            scheme: HTTP
      name: by-hand
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      resources: {}
      startupProbe:
        failureThreshold: 601
        periodSeconds: 1
        successThreshold: 1
        tcpSocket:
          port: 8080
        terminationGracePeriodSeconds: 5
        timeoutSeconds: 5
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-bkw89
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node2
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 315
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-bkw89
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:18Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:17Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:19Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:19Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:17Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://f83b05558f3c7aa443d1df813851973c82e5a80df72dc169cbdfc73ab0aaab20
      image: localhost/testfn:1
      imageID: sha256:b701b3d957f5f9563056e84576992b003ba5531596894ae4b7c52a0ebf871421
      lastState: {}
      name: by-hand
      ready: true
      resources: {}
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-30T00:03:17Z"
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-bkw89
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.200.0.2
    hostIPs:
    - ip: 10.200.0.2
    observedGeneration: 1
    phase: Running
    podIP: 10.244.2.10
    podIPs:
    - ip: 10.244.2.10
    qosClass: BestEffort
    startTime: "2026-12-30T00:03:17Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      faas-slice/stop-seconds: "5"
    creationTimestamp: "2026-12-30T00:03:19Z"
    generation: 1
    labels:
      app: by-hand
      controller: by-hand
      faas-slice/revision: cb5b7d73
      faas_function: by-hand
    name: by-hand-cb5b7d73-1
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: by-hand
      uid: 112cb490-58e3-4b21-ad64-1fe77a269a96
    resourceVersion: "1025"
    uid: e16a9fb6-2475-48b7-a932-9379494a250a
  spec:
    containers:
    - env:
      - name: OPENFAAS_NAME
        value: by-hand
      - name: CUDA_VISIBLE_DEVICES
      - name: NVIDIA_VISIBLE_DEVICES
        value: void
      image: localhost/testfn:1
      imagePullPolicy: IfNotPresent
      lifecycle:
        preStop:
          httpGet:
            host: 10.96.4.164
            path: /drain/openfaas-fn/by-hand-cb5b7d73-1
            port: 8082
            scheme: HTTP
      name: by-hand
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      resources: {}
      startupProbe:
        failureThreshold: 601
        periodSeconds: 1
        successThreshold: 1
        tcpSocket:
          port: 8080
        terminationGracePeriodSeconds: 5
        timeoutSeconds: 5
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-w2c5r
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node1
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 315
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-w2c5r
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:20Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:19Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:21Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:21Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:19Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://7faf64a92c5212597dc2207d0946d44148599f8f8621f4c0ebb46df83f807d7b
      image: localhost/testfn:1
      imageID: sha256:b701b3d957f5f9563056e84576992b003ba5531596894ae4b7c52a0ebf871421
      lastState: {}
      name: by-hand
      ready: true
      resources: {}
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-30T00:03:19Z"
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-w2c5r
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.200.0.1
    hostIPs:
    - ip: 10.200.0.1
    observedGeneration: 1
    phase: Running
    podIP: 10.244.1.14
    podIPs:
    - ip: 10.244.1.14
    qosClass: BestEffort
    startTime: "2026-12-30T00:03:19Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      faas-slice/stop-seconds: "5"
    creationTimestamp: "2026-12-30T00:03:19Z"
    generation: 1
    labels:
      app: by-hand
      controller: by-hand
      faas-slice/revision: cb5b7d73
      faas_function: by-hand
    name: by-hand-cb5b7d73-2
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: by-hand
      uid: 112cb490-58e3-4b21-ad64-1fe77a269a96
    resourceVersion: "1028"
    uid: 5719abf8-d1ab-45f2-95a9-91977bcb2782
  spec:
    containers:
    - env:
      - name: OPENFAAS_NAME
        value: by-hand
      - name: CUDA_VISIBLE_DEVICES
      - name: NVIDIA_VISIBLE_DEVICES
        value: void
      image: localhost/testfn:1
      imagePullPolicy: IfNotPresent
      lifecycle:
        preStop:
          httpGet:
            host: 10.96.4.164
            path: /drain/openfaas-fn/by-hand-cb5b7d73-2
            port: 8082
            scheme: HTTP
      name: by-hand
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      resources: {}
      startupProbe:
        failureThreshold: 601
        periodSeconds: 1
        successThreshold: 1
        tcpSocket:
          port: 8080
        terminationGracePeriodSeconds: 5
        timeoutSeconds: 5
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-m2pmw
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node2
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 315
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-m2pmw
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:20Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:19Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:21Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:21Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:19Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://f7647c2e281204db8372bf367108ba87b5de30ab502d9400c9976f2fc7b4ca30
      image: localhost/testfn:1
      imageID: sha256:b701b3d957f5f9563056e84576992b003ba5531596894ae4b7c52a0ebf871421
      lastState: {}
      name: by-hand
      ready: true
      resources: {}
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-30T00:03:19Z"
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-m2pmw
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.200.0.2
    hostIPs:
    - ip: 10.200.0.2
    observedGeneration: 1
    phase: Running
    podIP: 10.244.2.11
    podIPs:
    - ip: 10.244.2.11
    qosClass: BestEffort
    startTime: "2026-12-30T00:03:19Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      com.openfaas.ready.http.path: /ready
      faas-slice/args: --
      faas-slice/secret-env: TOKEN=token
      faas-slice/secrets-in-env: token
      faas-slice/stop-seconds: "5"
    creationTimestamp: "2026-12-30T00:02:51Z"
    generation: 1
    labels:
      app: cpu
      controller: cpu
      faas-slice/revision: 4814dda1
      faas_function: cpu
      team: vision
    name: cpu-4814dda1-0
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: cpu
      uid: 2bb7bba3-fc5a-4e0b-a493-c8a99ea7353a
    resourceVersion: "713"
    uid: 6758e077-0d99-492f-be13-2d8a5db91975
  spec:
    containers:
    - args:
      - --
      env:
      - name: OPENFAAS_NAME
        value: cpu
      - name: TOKEN
        valueFrom:
          secretKeyRef:
            key: token
            name: token
      - name: VERSION
        value: "2"
      - name: max_inflight
        value: "4"
      - name: CUDA_VISIBLE_DEVICES
      - name: NVIDIA_VISIBLE_DEVICES
        value: void
      image: localhost/testfn:1
      imagePullPolicy: IfNotPresent
      lifecycle:
        preStop:
          httpGet:
            host: 10.96.4.164
            path: /drain/openfaas-fn/cpu-4814dda1-0
            port: 8082
            scheme: HTTP
      name: cpu
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      resources: {}
      startupProbe:
        failureThreshold: 601
        httpGet:
          path: /ready
          port: 8080
          scheme: HTTP
        periodSeconds: 1
        successThreshold: 1
        terminationGracePeriodSeconds: 5
        timeoutSeconds: 5
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/openfaas/secrets
        name: openfaas-secrets
        readOnly: true
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-fxnxk
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node2
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 315
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: openfaas-secrets
      projected:
        defaultMode: 420
        sources:
        - secret:
            name: token
    - name: kube-api-access-fxnxk
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:53Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:51Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:54Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:54Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:51Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://bc0ea66a0f4e812079898231a1115fb8479c2b980884f414c8bbfc2370972ee7
      image: localhost/testfn:1
      imageID: sha256:b701b3d957f5f9563056e84576992b003ba5531596894ae4b7c52a0ebf871421
      lastState: {}
      name: cpu
      ready: true
      resources: {}
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-30T00:02:52Z"
      volumeMounts:
      - mountPath: /var/openfaas/secrets
        name: openfaas-secrets
        readOnly: true
        recursiveReadOnly: Disabled
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-fxnxk
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.200.0.2
    hostIPs:
    - ip: 10.200.0.2
    observedGeneration: 1
    phase: Running
    podIP: 10.244.2.7
    podIPs:
    - ip: 10.244.2.7
    qosClass: BestEffort
    startTime: "2026-12-30T00:02:51Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      com.openfaas.ready.http.path: /ready
      faas-slice/args: --
      faas-slice/secret-env: TOKEN=token
      faas-slice/secrets-in-env: token
      faas-slice/stop-seconds: "5"
    creationTimestamp: "2026-12-30T00:02:51Z"
    generation: 1
    labels:
      app: cpu
      controller: cpu
      faas-slice/revision: 4814dda1
      faas_function: cpu
      team: vision
    name: cpu-4814dda1-1
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: cpu
      uid: 2bb7bba3-fc5a-4e0b-a493-c8a99ea7353a
    resourceVersion: "705"
    uid: ed294607-5bf4-491d-b85e-eac587465da6
  spec:
    containers:
    - args:
      - --
      env:
      - name: OPENFAAS_NAME
        value: cpu
      - name: TOKEN
        valueFrom:
          secretKeyRef:
            key: token
            name: token
      - name: VERSION
        value: "2"
      - name: max_inflight
        value: "4"
      - name: CUDA_VISIBLE_DEVICES
      - name: NVIDIA_VISIBLE_DEVICES
        value: void
      image: localhost/testfn:1
      imagePullPolicy: IfNotPresent
      lifecycle:
        preStop:
          httpGet:
            host: 10.96.4.164
            path: /drain/openfaas-fn/cpu-4814dda1-1
            port: 8082
            scheme: HTTP
      name: cpu
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      resources: {}
      startupProbe:
        failureThreshold: 601
        httpGet:
          path: /ready
          port: 8080
          scheme: HTTP
        periodSeconds: 1
        successThreshold: 1
        terminationGracePeriodSeconds: 5
        timeoutSeconds: 5
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/openfaas/secrets
        name: openfaas-secrets
        readOnly: true
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-9sx8n
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node1
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 315
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: openfaas-secrets
      projected:
        defaultMode: 420
        sources:
        - secret:
            name: token
    - name: kube-api-access-9sx8n
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:53Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:51Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:54Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:54Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:51Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://d62ed9fe8e91cf080a6dd5d5abcfef71a1b6c557d79387e43d788f13b086d931
      image: localhost/testfn:1
      imageID: sha256:b701b3d957f5f9563056e84576992b003ba5531596894ae4b7c52a0ebf871421
      lastState: {}
      name: cpu
      ready: true
      resources: {}
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-30T00:02:52Z"
      volumeMounts:
      - mountPath: /var/openfaas/secrets
        name: openfaas-secrets
        readOnly: true
        recursiveReadOnly: Disabled
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-9sx8n
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.200.0.1
    hostIPs:
    - ip: 10.200.0.1
    observedGeneration: 1
    phase: Running
    podIP: 10.244.1.7
    podIPs:
    - ip: 10.244.1.7
    qosClass: BestEffort
    startTime: "2026-12-30T00:02:51Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      faas-slice/booking: '{"gpu":"GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5","compute":250,"memory":2147483648,"mode":"spatial"}'
      faas-slice/stop-seconds: "5"
      kubeshare/gpu_mem: 2Gi
      kubeshare/gpu_request: "0.25"
    creationTimestamp: "2026-12-30T00:03:24Z"
    generation: 1
    labels:
      app: failed
      controller: failed
      faas-slice/revision: 6a3e00e7
      faas_function: failed
    name: failed-6a3e00e7-0
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: failed
      uid: fa94d405-0658-4181-9a4d-1bc0a48a342a
    resourceVersion: "1092"
    uid: 93435100-033e-4777-8f57-648f8ad8e55d
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - node1
    containers:
    - env:
      - name: OPENFAAS_NAME
        value: failed
      - name: VERSION
        value: "1"
      - name: CUDA_MPS_ACTIVE_THREAD_PERCENTAGE
        value: "25"
      - name: CUDA_MPS_PINNED_DEVICE_MEM_LIMIT
        value: 0=2048M
      - name: CUDA_MPS_PIPE_DIRECTORY
        value: /run/faas-slice/mps
      - name: CUDA_VISIBLE_DEVICES
        value: GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5
      - name: FAAS_SLICE_GPU_MEM_BYTES
        value: "2147483648"
      - name: FAAS_SLICE_GPU_MEM_FRACTION
        value: "0.09"
      - name: NVIDIA_VISIBLE_DEVICES
        value: GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5
      image: localhost/testfn:1
      imagePullPolicy: IfNotPresent
      lifecycle:
        preStop:
          httpGet:
            host: 10.96.4.164
            path: /drain/openfaas-fn/failed-6a3e00e7-0
            port: 8082
            scheme: HTTP
      name: failed
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      resources:
        limits:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
        requests:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
      startupProbe:
        failureThreshold: 601
        periodSeconds: 1
        successThreshold: 1
        tcpSocket:
          port: 8080
        terminationGracePeriodSeconds: 5
        timeoutSeconds: 5
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /dev/shm
        name: faas-slice-shm
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-lrfjq
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node1
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 315
    tolerations:
    - key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - emptyDir:
        medium: Memory
        sizeLimit: 1Gi
      name: faas-slice-shm
    - name: kube-api-access-lrfjq
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:25Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:24Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:26Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:26Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:24Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - allocatedResources:
        faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
      containerID: containerd://14a836e86503e07161f05a74f3571d276139f6774e3245fe1f308519190415c1
      image: localhost/testfn:1
      imageID: sha256:b701b3d957f5f9563056e84576992b003ba5531596894ae4b7c52a0ebf871421
      lastState: {}
      name: failed
      ready: true
      resources:
        limits:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
        requests:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-30T00:03:24Z"
      volumeMounts:
      - mountPath: /dev/shm
        name: faas-slice-shm
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-lrfjq
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.200.0.1
    hostIPs:
    - ip: 10.200.0.1
    observedGeneration: 1
    phase: Running
    podIP: 10.244.1.16
    podIPs:
    - ip: 10.244.1.16
    qosClass: BestEffort
    startTime: "2026-12-30T00:03:24Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      faas-slice/booking: '{"gpu":"GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5","compute":125,"memory":2147483648,"mode":"spatial"}'
      faas-slice/stop-seconds: "5"
      kubeshare/gpu_mem: 2Gi
      kubeshare/gpu_request: "0.125"
    creationTimestamp: "2026-12-30T00:03:54Z"
    generation: 1
    labels:
      app: hello
      controller: hello
      faas-slice/revision: b48e0b0d
      faas_function: hello
    name: hello-b48e0b0d-0
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: hello
      uid: 55cc8fd9-fb3c-4c57-b1f4-52fca09a182a
    resourceVersion: "1304"
    uid: 0f193273-fa9a-4d88-a55e-3830a47d005c
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - node1
    containers:
    - env:
      - name: OPENFAAS_NAME
        value: hello
      - name: CUDA_MPS_ACTIVE_THREAD_PERCENTAGE
        value: "12"
      - name: CUDA_MPS_PINNED_DEVICE_MEM_LIMIT
        value: 0=2048M
      - name: CUDA_MPS_PIPE_DIRECTORY
        value: /run/faas-slice/mps
      - name: CUDA_VISIBLE_DEVICES
        value: GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5
      - name: FAAS_SLICE_GPU_MEM_BYTES
        value: "2147483648"
      - name: FAAS_SLICE_GPU_MEM_FRACTION
        value: "0.09"
      - name: NVIDIA_VISIBLE_DEVICES
        value: GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5
      image: localhost/testfn:1
      imagePullPolicy: IfNotPresent
      lifecycle:
        preStop:
          httpGet:
            host: 10.96.4.164
            path: /drain/openfaas-fn/hello-b48e0b0d-0
            port: 8082
            scheme: HTTP
      name: hello
      resources:
        limits:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
        requests:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
      startupProbe:
        failureThreshold: 601
        periodSeconds: 1
        successThreshold: 1
        tcpSocket:
          port: 8080
        terminationGracePeriodSeconds: 5
        timeoutSeconds: 5
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /dev/shm
        name: faas-slice-shm
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-6wlzs
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node1
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 315
    tolerations:
    - key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - emptyDir:
        medium: Memory
        sizeLimit: 1Gi
      name: faas-slice-shm
    - name: kube-api-access-6wlzs
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:55Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:54Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:56Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:56Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:54Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - allocatedResources:
        faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
      containerID: containerd://0a9b3d647907fcd8d9634748367c984c8e186b371e5cd60667707bc2b7eb80fd
      image: localhost/testfn:1
      imageID: sha256:b701b3d957f5f9563056e84576992b003ba5531596894ae4b7c52a0ebf871421
      lastState: {}
      name: hello
      ready: true
      resources:
        limits:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
        requests:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-30T00:03:55Z"
      volumeMounts:
      - mountPath: /dev/shm
        name: faas-slice-shm
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-6wlzs
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.200.0.1
    hostIPs:
    - ip: 10.200.0.1
    observedGeneration: 1
    phase: Running
    podIP: 10.244.1.20
    podIPs:
    - ip: 10.244.1.20
    qosClass: BestEffort
    startTime: "2026-12-30T00:03:54Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      faas-slice/booking: '{"gpu":"GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5","compute":125,"memory":2147483648,"mode":"spatial"}'
      faas-slice/stop-seconds: "5"
      kubeshare/gpu_mem: 2Gi
      kubeshare/gpu_request: "0.125"
    creationTimestamp: "2026-12-30T00:03:54Z"
    generation: 1
    labels:
      app: hello
      controller: hello
      faas-slice/revision: b48e0b0d
      faas_function: hello
    name: hello-b48e0b0d-1
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: hello
      uid: 55cc8fd9-fb3c-4c57-b1f4-52fca09a182a
    resourceVersion: "1307"
    uid: 452a4fd3-2b0d-4c86-a311-868c1f321dfa
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - node1
    containers:
    - env:
      - name: OPENFAAS_NAME
        value: hello
      - name: CUDA_MPS_ACTIVE_THREAD_PERCENTAGE
        value: "12"
      - name: CUDA_MPS_PINNED_DEVICE_MEM_LIMIT
        value: 0=2048M
      - name: CUDA_MPS_PIPE_DIRECTORY
        value: /run/faas-slice/mps
      - name: CUDA_VISIBLE_DEVICES
        value: GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5
      - name: FAAS_SLICE_GPU_MEM_BYTES
        value: "2147483648"
      - name: FAAS_SLICE_GPU_MEM_FRACTION
        value: "0.09"
      - name: NVIDIA_VISIBLE_DEVICES
        value: GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5
      image: localhost/testfn:1
      imagePullPolicy: IfNotPresent
      lifecycle:
        preStop:
          httpGet:
            host: 10.96.4.164
            path: /drain/openfaas-fn/hello-b48e0b0d-1
            port: 8082
            scheme: HTTP
      name: hello
      resources:
        limits:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
        requests:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
      startupProbe:
        failureThreshold: 601
        periodSeconds: 1
        successThreshold: 1
        tcpSocket:
          port: 8080
        terminationGracePeriodSeconds: 5
        timeoutSeconds: 5
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /dev/shm
        name: faas-slice-shm
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-p7fh8
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node1
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 315
    tolerations:
    - key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - emptyDir:
        medium: Memory
        sizeLimit: 1Gi
      name: faas-slice-shm
    - name: kube-api-access-p7fh8
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:55Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:54Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:56Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:56Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:54Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - allocatedResources:
        faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
      containerID: containerd://f5432aaf180baaaa3911cd23419d77032742c2466907b8a8285e4246d19cdf22
      image: localhost/testfn:1
      imageID: sha256:b701b3d957f5f9563056e84576992b003ba5531596894ae4b7c52a0ebf871421
      lastState: {}
      name: hello
      ready: true
      resources:
        limits:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
        requests:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-30T00:03:55Z"
      volumeMounts:
      - mountPath: /dev/shm
        name: faas-slice-shm
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-p7fh8
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.200.0.1
    hostIPs:
    - ip: 10.200.0.1
    observedGeneration: 1
    phase: Running
    podIP: 10.244.1.21
    podIPs:
    - ip: 10.244.1.21
    qosClass: BestEffort
    startTime: "2026-12-30T00:03:54Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      faas-slice/stop-seconds: "5"
    creationTimestamp: "2026-12-30T00:03:44Z"
    generation: 1
    labels:
      app: hpa
      controller: hpa
      faas-slice/revision: dfc3d952
      faas_function: hpa
    name: hpa-dfc3d952-0
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: hpa
      uid: 79203fd0-2f3f-4bb4-b22e-d24a545fedd4
    resourceVersion: "1185"
    uid: d4baf0a7-3f42-455a-90eb-a1854080ac12
  spec:
    containers:
    - env:
      - name: OPENFAAS_NAME
        value: hpa
      - name: CUDA_VISIBLE_DEVICES
      - name: NVIDIA_VISIBLE_DEVICES
        value: void
      image: localhost/testfn:1
      imagePullPolicy: IfNotPresent
      lifecycle:
        preStop:
          httpGet:
            host: 10.96.4.164
            path: /drain/openfaas-fn/hpa-dfc3d952-0
            port: 8082
            scheme: HTTP
      name: hpa
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      resources:
        requests:
          cpu: 20m
      startupProbe:
        failureThreshold: 601
        periodSeconds: 1
        successThreshold: 1
        tcpSocket:
          port: 8080
        terminationGracePeriodSeconds: 5
        timeoutSeconds: 5
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-4jsxp
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node2
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 315
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-4jsxp
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:45Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:44Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:46Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:46Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:44Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - allocatedResources:
        cpu: 20m
      containerID: containerd://c849ab45d9af422de522827fce2a9697c34cc15c97ddeea28507c85388840aed
      image: localhost/testfn:1
      imageID: sha256:b701b3d957f5f9563056e84576992b003ba5531596894ae4b7c52a0ebf871421
      lastState: {}
      name: hpa
      ready: true
      resources:
        requests:
          cpu: 20m
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-30T00:03:45Z"
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-4jsxp
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.200.0.2
    hostIPs:
    - ip: 10.200.0.2
    observedGeneration: 1
    phase: Running
    podIP: 10.244.2.12
    podIPs:
    - ip: 10.244.2.12
    qosClass: Burstable
    startTime: "2026-12-30T00:03:44Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      faas-slice/booking: '{"gpu":"GPU-cf37a332-a21e-5b7d-9d1b-37ad45dc6504","compute":125,"memory":2147483648,"mode":"temporal","limit":1000,"parks":true}'
      faas-slice/park-after: set
      faas-slice/parking: '{"state":"parked","since":"2026-12-30T00:03:01.266792162Z"}'
      faas-slice/sharing: temporal
      faas-slice/stop-seconds: "5"
      kubeshare/gpu_mem: 2Gi
    creationTimestamp: "2026-12-30T00:02:58Z"
    generation: 1
    labels:
      app: parked
      controller: parked
      faas-slice/revision: 7ab431fb
      faas_function: parked
    name: parked-7ab431fb-0
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: parked
      uid: 15436215-f72a-4b1b-819d-ea5d52cc1931
    resourceVersion: "828"
    uid: bd162052-0bf4-4bf5-b226-b86a96b4b79c
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - node2
    containers:
    - env:
      - name: OPENFAAS_NAME
        value: parked
      - name: CUDA_VISIBLE_DEVICES
        value: GPU-cf37a332-a21e-5b7d-9d1b-37ad45dc6504
      - name: FAAS_SLICE_GPU_MEM_BYTES
        value: "2147483648"
      - name: FAAS_SLICE_GPU_MEM_FRACTION
        value: "0.09"
      - name: NVIDIA_VISIBLE_DEVICES
        value: GPU-cf37a332-a21e-5b7d-9d1b-37ad45dc6504
      image: localhost/testfn:1
      imagePullPolicy: IfNotPresent
      lifecycle:
        preStop:
          httpGet:
            host: 10.96.4.164
            path: /drain/openfaas-fn/parked-7ab431fb-0
            port: 8082
            scheme: HTTP
      name: parked
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      resources:
        limits:
          faas-slice/gpu-cf37a332a21e5b7d9d1b37ad45dc6504: "1"
        requests:
          faas-slice/gpu-cf37a332a21e5b7d9d1b37ad45dc6504: "1"
          memory: 2Gi
      startupProbe:
        failureThreshold: 601
        periodSeconds: 1
        successThreshold: 1
        tcpSocket:
          port: 8080
        terminationGracePeriodSeconds: 5
        timeoutSeconds: 5
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /dev/shm
        name: faas-slice-shm
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-6lt2q
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node2
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 315
    tolerations:
    - key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - emptyDir:
        medium: Memory
        sizeLimit: 1Gi
      name: faas-slice-shm
    - name: kube-api-access-6lt2q
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:59Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:58Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:00Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:00Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:58Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - allocatedResources:
        faas-slice/gpu-cf37a332a21e5b7d9d1b37ad45dc6504: "1"
        memory: 2Gi
      containerID: containerd://1c46d0cfdb7725a2ed4374712bf18083d425ef4fdf961e183a4ae5a1d3194100
      image: localhost/testfn:1
      imageID: sha256:b701b3d957f5f9563056e84576992b003ba5531596894ae4b7c52a0ebf871421
      lastState: {}
      name: parked
      ready: true
      resources:
        limits:
          faas-slice/gpu-cf37a332a21e5b7d9d1b37ad45dc6504: "1"
        requests:
          faas-slice/gpu-cf37a332a21e5b7d9d1b37ad45dc6504: "1"
          memory: 2Gi
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-30T00:02:58Z"
      volumeMounts:
      - mountPath: /dev/shm
        name: faas-slice-shm
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-6lt2q
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.200.0.2
    hostIPs:
    - ip: 10.200.0.2
    observedGeneration: 1
    phase: Running
    podIP: 10.244.2.9
    podIPs:
    - ip: 10.244.2.9
    qosClass: Burstable
    startTime: "2026-12-30T00:02:58Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      faas-slice/booking: '{"gpu":"GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5","compute":125,"memory":1342177280,"mode":"spatial"}'
      faas-slice/stop-seconds: "5"
      kubeshare/gpu_mem: 1.25Gi
      kubeshare/gpu_request: "0.125"
    creationTimestamp: "2026-12-30T00:03:17Z"
    generation: 1
    labels:
      app: profiled
      controller: profiled
      faas-slice/revision: 91ce071a
      faas_function: profiled
    name: profiled-91ce071a-0
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: profiled
      uid: 2a1c71e4-1446-48e4-840a-cc78e288c4ae
    resourceVersion: "977"
    uid: 99dbe88a-027b-4421-bdf8-a1e1a5c6bd57
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - node1
    containers:
    - env:
      - name: OPENFAAS_NAME
        value: profiled
      - name: FAAS_SLICE_SIMULATED_MEMORY
        value: 900Mi
      - name: max_inflight
        value: "1"
      - name: CUDA_MPS_ACTIVE_THREAD_PERCENTAGE
        value: "12"
      - name: CUDA_MPS_PINNED_DEVICE_MEM_LIMIT
        value: 0=1280M
      - name: CUDA_MPS_PIPE_DIRECTORY
        value: /run/faas-slice/mps
      - name: CUDA_VISIBLE_DEVICES
        value: GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5
      - name: FAAS_SLICE_GPU_MEM_BYTES
        value: "1342177280"
      - name: FAAS_SLICE_GPU_MEM_FRACTION
        value: "0.045"
      - name: NVIDIA_VISIBLE_DEVICES
        value: GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5
      image: localhost/testfn:1
      imagePullPolicy: IfNotPresent
      lifecycle:
        preStop:
          httpGet:
            host: 10.96.4.164
            path: /drain/openfaas-fn/profiled-91ce071a-0
            port: 8082
            scheme: HTTP
      name: profiled
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      resources:
        limits:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
        requests:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
      startupProbe:
        failureThreshold: 601
        periodSeconds: 1
        successThreshold: 1
        tcpSocket:
          port: 8080
        terminationGracePeriodSeconds: 5
        timeoutSeconds: 5
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /dev/shm
        name: faas-slice-shm
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-6vwrj
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node1
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 315
    tolerations:
    - key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - emptyDir:
        medium: Memory
        sizeLimit: 1Gi
      name: faas-slice-shm
    - name: kube-api-access-6vwrj
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:18Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:17Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:19Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:19Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:17Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - allocatedResources:
        faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
      containerID: containerd://791a7176c7c1dc063115e7d0c1dc4aa87ed69d51994fdeadcc4c0f65a65da354
      image: localhost/testfn:1
      imageID: sha256:b701b3d957f5f9563056e84576992b003ba5531596894ae4b7c52a0ebf871421
      lastState: {}
      name: profiled
      ready: true
      resources:
        limits:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
        requests:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-30T00:03:17Z"
      volumeMounts:
      - mountPath: /dev/shm
        name: faas-slice-shm
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-6vwrj
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.200.0.1
    hostIPs:
    - ip: 10.200.0.1
    observedGeneration: 1
    phase: Running
    podIP: 10.244.1.13
    podIPs:
    - ip: 10.244.1.13
    qosClass: BestEffort
    startTime: "2026-12-30T00:03:17Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      com.openfaas.ready.http.path: /ready
      faas-slice/start-timeout: 24h
      faas-slice/stop-seconds: "5"
    creationTimestamp: "2026-12-30T00:04:43Z"
    generation: 1
    labels:
      app: rolling
      controller: rolling
      faas-slice/revision: 06ebea9e
      faas_function: rolling
    name: rolling-06ebea9e-0
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: rolling
      uid: 076e0f95-2e30-4759-817e-6b190d14a9cd
    resourceVersion: "1416"
    uid: 9c30d14a-4161-4108-b490-4ad9d681b88e
  spec:
    containers:
    - env:
      - name: OPENFAAS_NAME
        value: rolling
      - name: TESTFN_FLAGS
        value: -ready-after=24h
      - name: VERSION
        value: "2"
      - name: CUDA_VISIBLE_DEVICES
      - name: NVIDIA_VISIBLE_DEVICES
        value: void
      image: localhost/testfn:1
      imagePullPolicy: IfNotPresent
      lifecycle:
        preStop:
          httpGet:
            host: 10.96.4.164
            path: /drain/openfaas-fn/rolling-06ebea9e-0
            port: 8082
            scheme: HTTP
      name: rolling
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      resources: {}
      startupProbe:
        failureThreshold: 86401
        httpGet:
          path: /ready
          port: 8080
          scheme: HTTP
        periodSeconds: 1
        successThreshold: 1
        terminationGracePeriodSeconds: 5
        timeoutSeconds: 5
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-sdt7m
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node2
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 315
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-sdt7m
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:04:44Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:04:43Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:04:43Z"
      message: 'containers with unready status: [rolling]'
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:04:43Z"
      message: 'containers with unready status: [rolling]'
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:04:43Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://280080447e804c1ceb6586ba995557e0bbfbef993a8841af05d518a5b3989bde
      image: localhost/testfn:1
      imageID: sha256:b701b3d957f5f9563056e84576992b003ba5531596894ae4b7c52a0ebf871421
      lastState: {}
      name: rolling
      ready: false
      resources: {}
      restartCount: 0
      started: false
      state:
        running:
          startedAt: "2026-12-30T00:04:44Z"
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-sdt7m
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.200.0.2
    hostIPs:
    - ip: 10.200.0.2
    observedGeneration: 1
    phase: Running
    podIP: 10.244.2.14
    podIPs:
    - ip: 10.244.2.14
    qosClass: BestEffort
    startTime: "2026-12-30T00:04:43Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      com.openfaas.ready.http.path: /ready
      faas-slice/stop-seconds: "5"
    creationTimestamp: "2026-12-30T00:04:41Z"
    generation: 1
    labels:
      app: rolling
      controller: rolling
      faas-slice/revision: f168671a
      faas_function: rolling
    name: rolling-f168671a-0
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: rolling
      uid: 076e0f95-2e30-4759-817e-6b190d14a9cd
    resourceVersion: "1400"
    uid: 0d651b42-7078-4e7e-80e5-8da96f57e812
  spec:
    containers:
    - env:
      - name: OPENFAAS_NAME
        value: rolling
      - name: VERSION
        value: "1"
      - name: CUDA_VISIBLE_DEVICES
      - name: NVIDIA_VISIBLE_DEVICES
        value: void
      image: localhost/testfn:1
      imagePullPolicy: IfNotPresent
      lifecycle:
        preStop:
          httpGet:
            host: 10.96.4.164
            path: /drain/openfaas-fn/rolling-f168671a-0
            port: 8082
            scheme: HTTP
      name: rolling
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      resources: {}
      startupProbe:
        failureThreshold: 601
        httpGet:
          path: /ready
          port: 8080
          scheme: HTTP
        periodSeconds: 1
        successThreshold: 1
        terminationGracePeriodSeconds: 5
        timeoutSeconds: 5
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-5mnt4
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node2
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 315
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-5mnt4
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:04:42Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:04:41Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:04:43Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:04:43Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:04:41Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://b18077c5eaf190652b3b7cae44902b29ee3dac0a48b27e1829e34e171fc05a86
      image: localhost/testfn:1
      imageID: sha256:b701b3d957f5f9563056e84576992b003ba5531596894ae4b7c52a0ebf871421
      lastState: {}
      name: rolling
      ready: true
      resources: {}
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-30T00:04:41Z"
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-5mnt4
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.200.0.2
    hostIPs:
    - ip: 10.200.0.2
    observedGeneration: 1
    phase: Running
    podIP: 10.244.2.13
    podIPs:
    - ip: 10.244.2.13
    qosClass: BestEffort
    startTime: "2026-12-30T00:04:41Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      faas-slice/booking: '{"gpu":"GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5","compute":250,"memory":2147483648,"mode":"spatial"}'
      faas-slice/stop-seconds: "5"
      kubeshare/gpu_mem: 2Gi
      kubeshare/gpu_request: "0.25"
    creationTimestamp: "2026-12-30T00:02:54Z"
    generation: 1
    labels:
      app: spatial
      controller: spatial
      faas-slice/revision: 0d9d17e8
      faas_function: spatial
    name: spatial-0d9d17e8-0
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: spatial
      uid: 510dabda-ca2b-41de-ac25-bf5b6e774b4c
    resourceVersion: "752"
    uid: 18fc28ba-17a0-4c82-87f5-5fccac5021fa
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - node1
    containers:
    - env:
      - name: OPENFAAS_NAME
        value: spatial
      - name: CUDA_MPS_ACTIVE_THREAD_PERCENTAGE
        value: "25"
      - name: CUDA_MPS_PINNED_DEVICE_MEM_LIMIT
        value: 0=2048M
      - name: CUDA_MPS_PIPE_DIRECTORY
        value: /run/faas-slice/mps
      - name: CUDA_VISIBLE_DEVICES
        value: GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5
      - name: FAAS_SLICE_GPU_MEM_BYTES
        value: "2147483648"
      - name: FAAS_SLICE_GPU_MEM_FRACTION
        value: "0.09"
      - name: NVIDIA_VISIBLE_DEVICES
        value: GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5
      image: localhost/testfn:1
      imagePullPolicy: IfNotPresent
      lifecycle:
        preStop:
          httpGet:
            host: 10.96.4.164
            path: /drain/openfaas-fn/spatial-0d9d17e8-0
            port: 8082
            scheme: HTTP
      name: spatial
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      resources:
        limits:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
        requests:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
      startupProbe:
        failureThreshold: 601
        periodSeconds: 1
        successThreshold: 1
        tcpSocket:
          port: 8080
        terminationGracePeriodSeconds: 5
        timeoutSeconds: 5
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /dev/shm
        name: faas-slice-shm
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-vtcwz
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node1
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 315
    tolerations:
    - key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - emptyDir:
        medium: Memory
        sizeLimit: 1Gi
      name: faas-slice-shm
    - name: kube-api-access-vtcwz
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:55Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:54Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:56Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:56Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:54Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - allocatedResources:
        faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
      containerID: containerd://5220523cb1f0181d64398aa25aa71bdb3640f7ad337fa2ae30e4a2b8497e34e0
      image: localhost/testfn:1
      imageID: sha256:b701b3d957f5f9563056e84576992b003ba5531596894ae4b7c52a0ebf871421
      lastState: {}
      name: spatial
      ready: true
      resources:
        limits:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
        requests:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-30T00:02:54Z"
      volumeMounts:
      - mountPath: /dev/shm
        name: faas-slice-shm
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-vtcwz
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.200.0.1
    hostIPs:
    - ip: 10.200.0.1
    observedGeneration: 1
    phase: Running
    podIP: 10.244.1.9
    podIPs:
    - ip: 10.244.1.9
    qosClass: BestEffort
    startTime: "2026-12-30T00:02:54Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      faas-slice/booking: '{"gpu":"GPU-cf37a332-a21e-5b7d-9d1b-37ad45dc6504","compute":300,"memory":2147483648,"mode":"temporal","limit":500}'
      faas-slice/sharing: temporal
      faas-slice/stop-seconds: "5"
      kubeshare/gpu_mem: 2Gi
    creationTimestamp: "2026-12-30T00:02:56Z"
    generation: 1
    labels:
      app: temporal
      controller: temporal
      faas-slice/revision: 1badc883
      faas_function: temporal
    name: temporal-1badc883-0
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: temporal
      uid: 30b19ef2-b955-4cb3-beb1-908d7f5d4500
    resourceVersion: "793"
    uid: c6c98282-0ff5-433d-b6d9-a63900d3b986
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - node2
    containers:
    - env:
      - name: OPENFAAS_NAME
        value: temporal
      - name: CUDA_VISIBLE_DEVICES
        value: GPU-cf37a332-a21e-5b7d-9d1b-37ad45dc6504
      - name: FAAS_SLICE_GPU_MEM_BYTES
        value: "2147483648"
      - name: FAAS_SLICE_GPU_MEM_FRACTION
        value: "0.09"
      - name: NVIDIA_VISIBLE_DEVICES
        value: GPU-cf37a332-a21e-5b7d-9d1b-37ad45dc6504
      image: localhost/testfn:1
      imagePullPolicy: IfNotPresent
      lifecycle:
        preStop:
          httpGet:
            host: 10.96.4.164
            path: /drain/openfaas-fn/temporal-1badc883-0
            port: 8082
            scheme: HTTP
      name: temporal
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      resources:
        limits:
          faas-slice/gpu-cf37a332a21e5b7d9d1b37ad45dc6504: "1"
        requests:
          faas-slice/gpu-cf37a332a21e5b7d9d1b37ad45dc6504: "1"
      startupProbe:
        failureThreshold: 601
        periodSeconds: 1
        successThreshold: 1
        tcpSocket:
          port: 8080
        terminationGracePeriodSeconds: 5
        timeoutSeconds: 5
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /dev/shm
        name: faas-slice-shm
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-c9cnp
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node2
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 315
    tolerations:
    - key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - emptyDir:
        medium: Memory
        sizeLimit: 1Gi
      name: faas-slice-shm
    - name: kube-api-access-c9cnp
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:57Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:56Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:58Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:58Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:56Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - allocatedResources:
        faas-slice/gpu-cf37a332a21e5b7d9d1b37ad45dc6504: "1"
      containerID: containerd://278a3d4070a642b85bccb9c26f2d7c7e56a4a2cc53f2288fba37a51dd1d31c23
      image: localhost/testfn:1
      imageID: sha256:b701b3d957f5f9563056e84576992b003ba5531596894ae4b7c52a0ebf871421
      lastState: {}
      name: temporal
      ready: true
      resources:
        limits:
          faas-slice/gpu-cf37a332a21e5b7d9d1b37ad45dc6504: "1"
        requests:
          faas-slice/gpu-cf37a332a21e5b7d9d1b37ad45dc6504: "1"
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-30T00:02:56Z"
      volumeMounts:
      - mountPath: /dev/shm
        name: faas-slice-shm
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-c9cnp
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.200.0.2
    hostIPs:
    - ip: 10.200.0.2
    observedGeneration: 1
    phase: Running
    podIP: 10.244.2.8
    podIPs:
    - ip: 10.244.2.8
    qosClass: BestEffort
    startTime: "2026-12-30T00:02:56Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      com.openfaas.ready.http.path: /ready
      faas-slice/booking: '{"gpu":"GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5","compute":125,"memory":2147483648,"mode":"spatial"}'
      faas-slice/start-timeout: 24h
      faas-slice/stop-seconds: "5"
      kubeshare/gpu_mem: 2Gi
      kubeshare/gpu_request: "0.125"
    creationTimestamp: "2026-12-30T00:03:50Z"
    generation: 1
    labels:
      app: updating
      controller: updating
      faas-slice/revision: 10ca8ee7
      faas_function: updating
    name: updating-10ca8ee7-0
    namespace: openfaas-fn
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: updating
      uid: e025dd14-46db-4c20-869f-f930eca0f07c
    resourceVersion: "1241"
    uid: 3f73287f-a7d3-46ff-8d00-581c4f7e273b
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - node1
    containers:
    - env:
      - name: OPENFAAS_NAME
        value: updating
      - name: TESTFN_FLAGS
        value: -ready-after=24h
      - name: VERSION
        value: "2"
      - name: CUDA_MPS_ACTIVE_THREAD_PERCENTAGE
        value: "12"
      - name: CUDA_MPS_PINNED_DEVICE_MEM_LIMIT
        value: 0=2048M
      - name: CUDA_MPS_PIPE_DIRECTORY
        value: /run/faas-slice/mps
      - name: CUDA_VISIBLE_DEVICES
        value: GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5
      - name: FAAS_SLICE_GPU_MEM_BYTES
        value: "2147483648"
      - name: FAAS_SLICE_GPU_MEM_FRACTION
        value: "0.09"
      - name: NVIDIA_VISIBLE_DEVICES
        value: GPU-ff4dc359-5d6b-5f67-916c-cf62d959c6e5
      image: localhost/testfn:1
      imagePullPolicy: IfNotPresent
      lifecycle:
        preStop:
          httpGet:
            host: 10.96.4.164
            path: /drain/openfaas-fn/updating-10ca8ee7-0
            port: 8082
            scheme: HTTP
      name: updating
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      resources:
        limits:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
        requests:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
      startupProbe:
        failureThreshold: 86401
        httpGet:
          path: /ready
          port: 8080
          scheme: HTTP
        periodSeconds: 1
        successThreshold: 1
        terminationGracePeriodSeconds: 5
        timeoutSeconds: 5
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /dev/shm
        name: faas-slice-shm
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-4vqzq
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node1
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 315
    tolerations:
    - key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - emptyDir:
        medium: Memory
        sizeLimit: 1Gi
      name: faas-slice-shm
    - name: kube-api-access-4vqzq
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:51Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:50Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:50Z"
      message: 'containers with unready status: [updating]'
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:50Z"
      message: 'containers with unready status: [updating]'
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:03:50Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - allocatedResources:
        faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
      containerID: containerd://22e24c783439d318cecb2d44ad29dca07090717fcc36245d2d5d4d4811ec9ca7
      image: localhost/testfn:1
      imageID: sha256:b701b3d957f5f9563056e84576992b003ba5531596894ae4b7c52a0ebf871421
      lastState: {}
      name: updating
      ready: false
      resources:
        limits:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
        requests:
          faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "1"
      restartCount: 0
      started: false
      state:
        running:
          startedAt: "2026-12-30T00:03:50Z"
      volumeMounts:
      - mountPath: /dev/shm
        name: faas-slice-shm
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-4vqzq
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.200.0.1
    hostIPs:
    - ip: 10.200.0.1
    observedGeneration: 1
    phase: Running
    podIP: 10.244.1.19
    podIPs:
    - ip: 10.244.1.19
    qosClass: BestEffort
    startTime: "2026-12-30T00:03:50Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      faas-slice/secret-env: TOKEN=token
      faas-slice/secrets-in-env: token
      faas-slice/stop-seconds: "5"
    creationTimestamp: "2026-12-30T00:02:51Z"
    generation: 1
    labels:
      app: cpu
      controller: cpu
      faas-slice/revision: 7c986f40
      faas_function: cpu
    name: cpu-7c986f40-0
    namespace: staging
    ownerReferences:
    - apiVersion: faasshare.tum/v1
      blockOwnerDeletion: true
      controller: true
      kind: SharePod
      name: cpu
      uid: 9b5abb4a-c719-4194-b32a-6dc616a6b4e2
    resourceVersion: "706"
    uid: 097d107b-5989-4982-81fc-578a6847ebae
  spec:
    containers:
    - env:
      - name: OPENFAAS_NAME
        value: cpu
      - name: TOKEN
        valueFrom:
          secretKeyRef:
            key: token
            name: token
      - name: VERSION
        value: staging
      - name: CUDA_VISIBLE_DEVICES
      - name: NVIDIA_VISIBLE_DEVICES
        value: void
      image: localhost/testfn:1
      imagePullPolicy: IfNotPresent
      lifecycle:
        preStop:
          httpGet:
            host: 10.96.4.164
            path: /drain/staging/cpu-7c986f40-0
            port: 8082
            scheme: HTTP
      name: cpu
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      resources: {}
      startupProbe:
        failureThreshold: 601
        periodSeconds: 1
        successThreshold: 1
        tcpSocket:
          port: 8080
        terminationGracePeriodSeconds: 5
        timeoutSeconds: 5
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/openfaas/secrets
        name: openfaas-secrets
        readOnly: true
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-w6lrf
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node1
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 315
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: openfaas-secrets
      projected:
        defaultMode: 420
        sources:
        - secret:
            name: token
    - name: kube-api-access-w6lrf
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:53Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:51Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:54Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:54Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:02:51Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://6ca59ae638c4c76cdd4cf2ba812b1e4b361195e266a58bfc7054496d275e8346
      image: localhost/testfn:1
      imageID: sha256:b701b3d957f5f9563056e84576992b003ba5531596894ae4b7c52a0ebf871421
      lastState: {}
      name: cpu
      ready: true
      resources: {}
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-30T00:02:52Z"
      volumeMounts:
      - mountPath: /var/openfaas/secrets
        name: openfaas-secrets
        readOnly: true
        recursiveReadOnly: Disabled
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-w6lrf
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: 10.200.0.1
    hostIPs:
    - ip: 10.200.0.1
    observedGeneration: 1
    phase: Running
    podIP: 10.244.1.8
    podIPs:
    - ip: 10.244.1.8
    qosClass: BestEffort
    startTime: "2026-12-30T00:02:51Z"
kind: List
metadata:
  resourceVersion: ""
