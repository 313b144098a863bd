apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
      volumes.kubernetes.io/controller-managed-attach-detach: "true"
    creationTimestamp: "2026-12-30T00:00:46Z"
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/os: linux
      faas-slice/gpu: "true"
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node1
      kubernetes.io/os: linux
    name: node1
    resourceVersion: "527"
    uid: 90764606-bfae-4d86-af4c-0d98450bab8e
  spec: {}
  status:
    addresses:
    - address: 10.200.0.1
      type: InternalIP
    - address: node1
      type: Hostname
    allocatable:
      cpu: "2"
      ephemeral-storage: 264212084Ki
      faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "48"
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 65436Mi
      pods: "110"
    capacity:
      cpu: "2"
      ephemeral-storage: 264212084Ki
      faas-slice/gpu-ff4dc3595d6b5f67916ccf62d959c6e5: "48"
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 64Gi
      pods: "110"
    conditions:
    - lastHeartbeatTime: "2026-12-30T00:02:38Z"
      lastTransitionTime: "2026-12-30T00:00:46Z"
      message: kubelet has sufficient memory available
      reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - lastHeartbeatTime: "2026-12-30T00:02:38Z"
      lastTransitionTime: "2026-12-30T00:00:46Z"
      message: kubelet has no disk pressure
      reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - lastHeartbeatTime: "2026-12-30T00:02:38Z"
      lastTransitionTime: "2026-12-30T00:00:46Z"
      message: kubelet has sufficient PID available
      reason: KubeletHasSufficientPID
      status: "False"
      type: PIDPressure
    - lastHeartbeatTime: "2026-12-30T00:02:38Z"
      lastTransitionTime: "2026-12-30T00:00:47Z"
      message: kubelet is posting ready status
      reason: KubeletReady
      status: "True"
      type: Ready
    daemonEndpoints:
      kubeletEndpoint:
        Port: 10250
    images:
    - names:
      - faas-slice.test/faas-slice:c8e5349
      sizeBytes: 52465867
    - names:
      - localhost/testfn:1
      sizeBytes: 6200065
    - names:
      - faas-slice.test/pause:1
      sizeBytes: 1831170
    nodeInfo:
      architecture: amd64
      bootID: 00000000-0000-4000-8000-000000000001
      containerRuntimeVersion: containerd://1.6.20
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: v1.34.3
      machineID: ""
      operatingSystem: linux
      osImage: Debian GNU/Linux 12 (bookworm)
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
      volumes.kubernetes.io/controller-managed-attach-detach: "true"
    creationTimestamp: "2026-12-30T00:00:46Z"
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/os: linux
      faas-slice/gpu: "true"
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node2
      kubernetes.io/os: linux
    name: node2
    resourceVersion: "532"
    uid: 6d804160-2e65-4243-bb0d-36a4d00eb4c1
  spec: {}
  status:
    addresses:
    - address: 10.200.0.2
      type: InternalIP
    - address: node2
      type: Hostname
    allocatable:
      cpu: "2"
      ephemeral-storage: 264212084Ki
      faas-slice/gpu-cf37a332a21e5b7d9d1b37ad45dc6504: "48"
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 65436Mi
      pods: "110"
    capacity:
      cpu: "2"
      ephemeral-storage: 264212084Ki
      faas-slice/gpu-cf37a332a21e5b7d9d1b37ad45dc6504: "48"
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 64Gi
      pods: "110"
    conditions:
    - lastHeartbeatTime: "2026-12-30T00:02:38Z"
      lastTransitionTime: "2026-12-30T00:00:46Z"
      message: kubelet has sufficient memory available
      reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - lastHeartbeatTime: "2026-12-30T00:02:38Z"
      lastTransitionTime: "2026-12-30T00:00:46Z"
      message: kubelet has no disk pressure
      reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - lastHeartbeatTime: "2026-12-30T00:02:38Z"
      lastTransitionTime: "2026-12-30T00:00:46Z"
      message: kubelet has sufficient PID available
      reason: KubeletHasSufficientPID
      status: "False"
      type: PIDPressure
    - lastHeartbeatTime: "2026-12-30T00:02:38Z"
      lastTransitionTime: "2026-12-30T00:00:47Z"
      message: kubelet is posting ready status
      reason: KubeletReady
      status: "True"
      type: Ready
    daemonEndpoints:
      kubeletEndpoint:
        Port: 10250
    images:
    - names:
      - faas-slice.test/faas-slice:c8e5349
      sizeBytes: 52465867
    - names:
      - localhost/testfn:1
      sizeBytes: 6200065
    - names:
      - faas-slice.test/pause:1
      sizeBytes: 1831170
    nodeInfo:
      architecture: amd64
      bootID: 00000000-0000-4000-8000-000000000001
      containerRuntimeVersion: containerd://1.6.20
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: v1.34.3
      machineID: ""
      operatingSystem: linux
      osImage: Debian GNU/Linux 12 (bookworm)
      systemUUID: ""
kind: List
metadata:
  resourceVersion: ""
