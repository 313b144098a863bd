# Generated from chart/faas-slice by "make generate". See docs/kubernetes.md for what to create first.
---
# Source: faas-slice/templates/parking.yaml
# Any pod that needs the memory may preempt a reservation. Below -10, the cluster autoscaler also ignores it.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: faas-slice-parking}
value: -100
preemptionPolicy: Never
description: For the pods with which faas-slice reserves host memory for parked replicas.
---
# Source: faas-slice/templates/namespace.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: openfaas-fn
  labels: {openfaas: "1"}
  annotations: {helm.sh/resource-policy: keep}

---
# Source: faas-slice/templates/disruption.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: faas-slice
  namespace: faas-slice
  labels:
    app.kubernetes.io/name: faas-slice
    app.kubernetes.io/component: provider
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: faas-slice
      app.kubernetes.io/component: provider

---
# Source: faas-slice/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata: {name: faas-slice, namespace: faas-slice}
---
# Source: faas-slice/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata: {name: faas-slice-agent, namespace: faas-slice}
---
# Source: faas-slice/templates/crds/faasshare.tum_functiongroups.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: functiongroups.faasshare.tum
spec:
  group: faasshare.tum
  names:
    kind: FunctionGroup
    listKind: FunctionGroupList
    plural: functiongroups
    singular: functiongroup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.order
      name: Order
      type: string
    - jsonPath: .status.members[0].name
      name: First
      type: string
    - jsonPath: .status.runningReplicas
      name: Running
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Deployed")].status
      name: Deployed
      type: string
    - jsonPath: .status.conditions[?(@.type=="Acyclic")].status
      name: Acyclic
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          FunctionGroup is a set of functions in one namespace that call each other. The functions are placed in order and near
          each other, and a call to one function wakes all the functions that it depends on.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: FunctionGroupSpec says which functions call which.
            properties:
              members:
                description: Members are the group's functions. A dependency that
                  is not listed here is a member too.
                items:
                  description: GroupMember is one function of a group.
                  properties:
                    dependencies:
                      description: Dependencies are the functions that this function
                        calls, or that are called after it.
                      items:
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      type: array
                    name:
                      description: Name is the function's name.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                type: array
              order:
                description: |-
                  Order is the algorithm that sorts the members: KahnSort, TarjanSort, ReverseKahn, ReverseTarjan, AlternateKahn or
                  AlternateTarjan. KahnSort is the default, and is also used for an unknown name.
                type: string
            required:
            - members
            type: object
          status:
            description: FunctionGroupStatus lists the group's members in the order
              in which they are placed.
            properties:
              conditions:
                description: Conditions are Acyclic, Deployed and OrderKnown. Each
                  is true while all is well.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              members:
                description: Members are the group's functions, sorted.
                items:
                  description: OrderedMember is a function with its position in the
                    group's order.
                  properties:
                    index:
                      description: Index is the function's position, counted from
                        1.
                      format: int32
                      type: integer
                    name:
                      type: string
                    runningReplicas:
                      description: RunningReplicas counts the function's ready replicas,
                        including parked ones.
                      format: int32
                      type: integer
                  required:
                  - index
                  - name
                  - runningReplicas
                  type: object
                type: array
              order:
                description: Order is the sorting algorithm that is in use.
                type: string
              orderedAt:
                description: OrderedAt is when this order was worked out.
                format: date-time
                type: string
              runningReplicas:
                description: RunningReplicas is the sum of the members' running replicas.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

---
# Source: faas-slice/templates/crds/faasshare.tum_functionprofiles.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: functionprofiles.faasshare.tum
spec:
  group: faasshare.tum
  names:
    kind: FunctionProfile
    listKind: FunctionProfileList
    plural: functionprofiles
    singular: functionprofile
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.requestThousandths
      name: Request
      type: integer
    - jsonPath: .spec.limitThousandths
      name: Limit
      type: integer
    - jsonPath: .spec.hash
      name: Hash
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          FunctionProfile belongs to the function of the same name. It has the GPU slice that the nodes' agents enforce on the
          function's replicas, and the speeds that were measured on slices. faas-slice writes it, and users read it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: |-
              FunctionProfileSpec is the GPU slice of one revision of the function. An agent enforces the lesser of this slice and
              what is booked for the pod.
            properties:
              hash:
                description: Hash is a hash of the spec's other fields, by which an
                  agent notices a change.
                type: string
              limitThousandths:
                description: LimitThousandths is the most compute that a replica may
                  use, in thousandths of a GPU.
                format: int32
                type: integer
              memoryBytes:
                description: MemoryBytes is a replica's GPU memory. It is missing
                  if the memory follows from the request.
                format: int64
                type: integer
              mode:
                description: Mode is spatial (replicas run side by side under MPS)
                  or temporal (replicas share the GPU's time).
                type: string
              requestThousandths:
                description: |-
                  RequestThousandths is the compute that a replica is guaranteed, in thousandths of a GPU. It is missing if the
                  request follows from the slice's share of the GPU's memory.
                format: int32
                type: integer
              revision:
                description: Revision is the revision of the pods that this slice
                  is for. Pods of other revisions get what is booked for them.
                type: string
            required:
            - hash
            - limitThousandths
            - mode
            - revision
            type: object
          status:
            description: FunctionProfileStatus is what "faas-slice profile" has measured.
            properties:
              code:
                description: Code is a hash of the code that was measured. The results
                  are dropped when the function's code changes.
                type: string
              results:
                description: Results has an entry for each GPU model.
                items:
                  description: ProfileResult is a function's speed on one model of
                    GPU.
                  properties:
                    gpuModel:
                      type: string
                    measuredAt:
                      format: date-time
                      type: string
                    mode:
                      description: Mode is spatial or temporal.
                      type: string
                    simulated:
                      description: Simulated says that the GPU was simulated, so the
                        figures say nothing about any real GPU.
                      type: boolean
                    slices:
                      description: Slices has the measurements for each slice size,
                        from the smallest to the largest.
                      items:
                        description: MeasuredSlice is how one replica performed on
                          a slice of one size.
                        properties:
                          computeThousandths:
                            description: ComputeThousandths is the slice's size, in
                              thousandths of a GPU.
                            format: int32
                            type: integer
                          loads:
                            description: Loads has an entry for each number of concurrent
                              callers that was tried.
                            items:
                              description: |-
                                MeasuredLoad is the throughput and latency with a fixed number of concurrent callers. Each caller sent its next call
                                as soon as its last call was answered.
                              properties:
                                callers:
                                  format: int32
                                  type: integer
                                callsPerSecond:
                                  type: number
                                p50Seconds:
                                  type: number
                                p99Seconds:
                                  type: number
                              required:
                              - callers
                              - callsPerSecond
                              - p50Seconds
                              - p99Seconds
                              type: object
                            type: array
                          peakMemoryBytes:
                            description: PeakMemoryBytes is the most GPU memory that
                              the replica was seen to use.
                            format: int64
                            type: integer
                        required:
                        - computeThousandths
                        - loads
                        - peakMemoryBytes
                        type: object
                      type: array
                  required:
                  - gpuModel
                  - measuredAt
                  - mode
                  - simulated
                  - slices
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

---
# Source: faas-slice/templates/crds/faasshare.tum_gpunodes.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: gpunodes.faasshare.tum
spec:
  group: faasshare.tum
  names:
    kind: GPUNode
    listKind: GPUNodeList
    plural: gpunodes
    singular: gpunode
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.gpus[0].model
      name: Model
      type: string
    - jsonPath: .status.booked
      name: Booked
      type: string
    - jsonPath: .status.parking.summary
      name: Parked
      type: string
    - jsonPath: .status.gpus[?(@.healthy==false)].fault
      name: Fault
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.skipped[0]
      name: Skipped
      priority: 1
      type: string
    - jsonPath: .status.parking.whyShort
      name: Parking-Short
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          GPUNode describes the GPUs of the node of the same name, and what is booked on them. faas-slice writes it, and users
          read it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          status:
            description: GPUNodeStatus is written by both the node's agent and the
              controller. Each patches only its own fields.
            properties:
              address:
                description: Address is the host and port at which the agent reports
                  how busy the GPUs are.
                type: string
              booked:
                description: Booked sums up the node's bookings in words.
                type: string
              bookings:
                description: Bookings has an entry for each GPU with a replica.
                items:
                  description: GPUBookings is the sum of one GPU's bookings.
                  properties:
                    computeThousandths:
                      description: ComputeThousandths is the booked compute, in thousandths
                        of the GPU.
                      format: int32
                      type: integer
                    memoryBytes:
                      description: MemoryBytes is the booked GPU memory.
                      format: int64
                      type: integer
                    mode:
                      description: Mode is spatial or temporal.
                      type: string
                    parkedBytes:
                      description: ParkedBytes is the host memory that the GPU's parked
                        replicas take.
                      format: int64
                      type: integer
                    replicas:
                      description: Replicas counts the replicas that have a booking
                        on the GPU.
                      format: int32
                      type: integer
                    uuid:
                      type: string
                  required:
                  - computeThousandths
                  - memoryBytes
                  - mode
                  - replicas
                  - uuid
                  type: object
                type: array
              bootID:
                description: BootID is the node's boot ID. A GPU's fault is remembered
                  until the node reboots or the GPUNode is deleted.
                type: string
              gpus:
                description: GPUs are the node's GPUs that faas-slice uses.
                items:
                  description: GPU is one of a node's GPUs.
                  properties:
                    fault:
                      description: Fault says what is wrong with a GPU that is not
                        healthy.
                      type: string
                    gate:
                      description: |-
                        Gate says whether the driver has the CUDA checkpoint calls. They are needed to pause a temporal replica that has
                        used up its time share, and to park an idle replica's GPU memory in host memory.
                      type: boolean
                    healthy:
                      description: Healthy is false where the driver no longer answers
                        for the card, or has reported a fault of the card itself.
                      type: boolean
                    heldByOthersBytes:
                      description: HeldByOthersBytes is the part of MemoryBytes that
                        programs other than the replicas use now.
                      format: int64
                      type: integer
                    links:
                      description: |-
                        Links says how well the GPU is connected to each other GPU of the node, as "UUID=LINK,UUID=LINK". A greater LINK is
                        better: 1 crosses NUMA nodes, 2 is within a NUMA node, 3 is one host bridge, 4 is several PCIe switches, 5 is one
                        PCIe switch, 6 is one board, and 6+N is N NVLinks. A link that the driver does not report is left out.
                      type: string
                    memoryBytes:
                      description: MemoryBytes is the GPU memory that can be booked
                        for replicas.
                      format: int64
                      type: integer
                    model:
                      type: string
                    mps:
                      description: MPS says whether the node has NVIDIA's Multi-Process
                        Service, which spatial slices need.
                      type: boolean
                    simulated:
                      description: Simulated says that the GPU is not real.
                      type: boolean
                    totalMemoryBytes:
                      description: TotalMemoryBytes is the GPU's total memory, as
                        the driver reports it to a process.
                      format: int64
                      type: integer
                    unified:
                      description: Unified says that the GPU shares the host's memory.
                        No replica is parked on such a GPU.
                      type: boolean
                    uuid:
                      type: string
                    whyNoGate:
                      description: WhyNoGate says why the checkpoint calls cannot
                        be used yet, although the driver has them.
                      type: string
                  required:
                  - healthy
                  - memoryBytes
                  - model
                  - mps
                  - totalMemoryBytes
                  - uuid
                  type: object
                type: array
              parking:
                description: Parking is the node's host memory for parked replicas.
                properties:
                  budgetBytes:
                    description: BudgetBytes is what the parked replicas may take
                      now. The scheduler counts all of it as requested.
                    format: int64
                    type: integer
                  limitBytes:
                    description: LimitBytes is how far BudgetBytes may grow.
                    format: int64
                    type: integer
                  parkableBytes:
                    description: ParkableBytes is what the node's replicas would take
                      if all that can park were parked.
                    format: int64
                    type: integer
                  parkedBytes:
                    description: ParkedBytes is what the parked replicas take now.
                    format: int64
                    type: integer
                  summary:
                    description: Summary gives ParkedBytes and BudgetBytes in words.
                      It is empty while no replica on the node can park.
                    type: string
                  unlimited:
                    description: Unlimited says that the node has no budget and no
                      limit, because its GPUs are simulated.
                    type: boolean
                  whyShort:
                    description: WhyShort says why BudgetBytes is less than ParkableBytes.
                      Replicas that do not fit are stopped in place of parking.
                    type: string
                type: object
              pods:
                description: Pods lists the pods that the agent has acted on, or has
                  something to report about.
                items:
                  description: PodReport is what the agent has done to one pod, and
                    has observed about it.
                  properties:
                    detached:
                      description: Detached says that the drained pod has left MPS,
                        and can be ended without harm to its neighbours.
                      type: boolean
                    listening:
                      description: Listening has the addresses, separated by spaces,
                        that a pod which is slow to start was last seen to listen
                        on.
                      type: string
                    obeyed:
                      description: |-
                        Obeyed identifies the last step of parking or waking that the agent has handled for the pod, as the parking state
                        and the time at which that state began. The step succeeded unless Refusal is set.
                      type: string
                    offGPU:
                      description: OffGPU says that the pod is ready and not parked,
                        but has no process on its GPU.
                      type: boolean
                    peakMemoryBytes:
                      description: PeakMemoryBytes is the most GPU memory that a pod
                        which is being profiled, or has failed, was seen to use.
                      format: int64
                      type: integer
                    refusal:
                      description: Refusal says why the agent could not carry out
                        the step in Obeyed.
                      type: string
                    requestThousandths:
                      description: RequestThousandths is the share of the GPU's time
                        that a temporal pod is guaranteed, in thousandths.
                      format: int32
                      type: integer
                    residualBytes:
                      description: ResidualBytes is the GPU memory that the pod still
                        held once a call to its own server had parked it.
                      format: int64
                      type: integer
                    stopped:
                      description: Stopped says in words why the agent last killed
                        the pod's processes.
                      type: string
                    stoppedFor:
                      description: StoppedFor is the cause in Stopped as a short code,
                        which the metrics use as the reason of the restart.
                      type: string
                    stoppedIn:
                      description: StoppedIn names the cgroup of the container whose
                        processes were killed. The name contains the container's ID.
                      type: string
                    uid:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                    unheld:
                      description: |-
                        Unheld says why the agent cannot pause this temporal pod when the pod has used up its time share. It is empty
                        while pausing works.
                      type: string
                    unsound:
                      description: |-
                        Unsound says that the Refusal came from a failed CUDA checkpoint. The pod's GPU state cannot be trusted after
                        that, so its container is restarted.
                      type: boolean
                  required:
                  - uid
                  type: object
                type: array
              profiles:
                description: |-
                  Profiles lists the FunctionProfiles of the node's live pods, sorted by namespace and name. The agent fetches a
                  profile again when its hash changes.
                items:
                  description: ProfileInUse names a FunctionProfile, with the current
                    hash of its spec.
                  properties:
                    hash:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                  required:
                  - hash
                  - name
                  - namespace
                  type: object
                type: array
              skipped:
                description: Skipped says which of the node's GPUs are not used, and
                  why.
                items:
                  type: string
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}

---
# Source: faas-slice/templates/crds/faasshare.tum_sharepods.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: sharepods.faasshare.tum
spec:
  group: faasshare.tum
  names:
    kind: SharePod
    listKind: SharePodList
    plural: sharepods
    shortNames:
    - shp
    singular: sharepod
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .status.slice
      name: Slice
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: SharePod is a function. Its annotations ask for the GPU slice
          that each replica gets.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: SharePodSpec says what a function runs, and in how many replicas.
            properties:
              podSpec:
                description: |-
                  PodSpec is a core PodSpec. Its first container gets the GPU slice, and serves calls on port 8080 or on the port
                  in the annotation faas-slice/port. Each SharePod's podSpec is decoded separately, so that one bad manifest cannot
                  break the listing of all SharePods.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replicas:
                default: 1
                description: Replicas is how many pods should run.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              selector:
                description: Selector's matchLabels are put on the pods. They default
                  to app and controller, both set to the name.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: SharePodStatus is how a function is doing.
            properties:
              availableReplicas:
                description: AvailableReplicas is the same as ReadyReplicas.
                format: int32
                type: integer
              conditions:
                description: Conditions has the Ready condition, which is true while
                  all wanted replicas take calls.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              details:
                description: |-
                  Details holds the facts behind the Ready condition's message, as JSON, while replicas start or wait, and for a
                  function that gives way to others. It is for faas-slice's own providers, and its fields may change.
                type: string
              digests:
                additionalProperties:
                  type: string
                description: |-
                  Digests has, by revision, the digest that the image's tag resolved to when the revision first pulled it. The
                  revision's later pods run the same digest.
                type: object
              failedRevision:
                description: FailedRevision is a revision that never became ready,
                  and was given up.
                type: string
              failure:
                description: Failure says why FailedRevision was given up.
                type: string
              lastWords:
                description: LastWords has the last log lines of the replica that
                  failed most recently. They are kept after its pod is gone.
                properties:
                  lines:
                    description: Lines are the log lines, the oldest first.
                    items:
                      description: LogLine is one line of a replica's output.
                      properties:
                        text:
                          type: string
                        time:
                          description: Time is when the line was printed, in RFC 3339
                            format with nanoseconds.
                          type: string
                      required:
                      - text
                      - time
                      type: object
                    type: array
                  replica:
                    description: Replica is the name of the replica's pod.
                    type: string
                required:
                - lines
                - replica
                type: object
              readyReplicas:
                description: ReadyReplicas counts the pods that take calls.
                format: int32
                type: integer
              readyRevision:
                description: ReadyRevision is the last revision that was ready with
                  no older pod left.
                type: string
              readyVersion:
                description: |-
                  ReadyVersion is the last good version: the SharePod as it was at ReadyRevision. Its pods run again if a later
                  revision never becomes ready.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replicas:
                description: Replicas counts the pods that are not being stopped.
                format: int32
                type: integer
              residency:
                description: |-
                  Residency holds what the next leader must know of a function that gives way to others, as JSON: whether it was
                  stopped and why, and how long it takes to come back. It is for faas-slice's own providers, and its fields may change.
                type: string
              selector:
                description: Selector is the label selector of the function's pods,
                  for a HorizontalPodAutoscaler.
                type: string
              slice:
                description: Slice is the GPU slice that each replica asks for, in
                  words.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}

---
# Source: faas-slice/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: faas-slice-fleet
rules:
  - {apiGroups: [""], resources: [nodes, persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: ["openfaas-fn"], verbs: [get]}
  - {apiGroups: [faasshare.tum], resources: [gpunodes], verbs: [list, watch]}
  - {apiGroups: [faasshare.tum], resources: [gpunodes/status], verbs: [patch]}
---
# Source: faas-slice/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: faas-slice-agent
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [faasshare.tum], resources: [gpunodes], verbs: [list, watch, create]}
  - {apiGroups: [faasshare.tum], resources: [gpunodes/status], verbs: [patch]}
---
# Source: faas-slice/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: faas-slice-fleet
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: faas-slice-fleet}
subjects:
  - {kind: ServiceAccount, name: faas-slice, namespace: faas-slice}
---
# Source: faas-slice/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: faas-slice-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: faas-slice-agent}
subjects:
  - {kind: ServiceAccount, name: faas-slice-agent, namespace: faas-slice}

---
# Source: faas-slice/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: faas-slice-functions
  namespace: openfaas-fn
rules:
  - {apiGroups: [faasshare.tum], resources: [sharepods], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [faasshare.tum], resources: [sharepods/status, sharepods/finalizers], verbs: [update]}
  - {apiGroups: [faasshare.tum], resources: [functionprofiles], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [faasshare.tum], resources: [functiongroups], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [faasshare.tum], resources: [functionprofiles/status, functiongroups/status], verbs: [update]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, patch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
---
# Source: faas-slice/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: faas-slice-self
  namespace: faas-slice
rules:
  - {apiGroups: [""], resources: [services], resourceNames: [faas-slice, faas-slice-drain], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, create, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [faas-slice], verbs: [get, update]}
---
# Source: faas-slice/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: faas-slice-agent-pods
  namespace: openfaas-fn
rules:
  - {apiGroups: [faasshare.tum], resources: [functionprofiles], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
---
# Source: faas-slice/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: faas-slice-functions
  namespace: openfaas-fn
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: faas-slice-functions}
subjects:
  - {kind: ServiceAccount, name: faas-slice, namespace: faas-slice}
---
# Source: faas-slice/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: faas-slice-self
  namespace: faas-slice
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: faas-slice-self}
subjects:
  - {kind: ServiceAccount, name: faas-slice, namespace: faas-slice}
---
# Source: faas-slice/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: faas-slice-agent-pods
  namespace: openfaas-fn
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: faas-slice-agent-pods}
subjects:
  - {kind: ServiceAccount, name: faas-slice-agent, namespace: faas-slice}
---
# Source: faas-slice/templates/provider.yaml
apiVersion: v1
kind: Service
metadata:
  name: faas-slice
  namespace: faas-slice
  labels:
    app.kubernetes.io/name: faas-slice
    app.kubernetes.io/component: provider
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: faas-slice
    app.kubernetes.io/component: provider
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# Source: faas-slice/templates/provider.yaml
# Its address is in the preStop hook of every function's pod, so it outlives the release as they do.
apiVersion: v1
kind: Service
metadata:
  name: faas-slice-drain
  namespace: faas-slice
  annotations: {helm.sh/resource-policy: keep}
spec:
  selector:
    app.kubernetes.io/name: faas-slice
    app.kubernetes.io/component: provider
  ports:
    - {name: drain, port: 8082, targetPort: peers}
---
# Source: faas-slice/templates/agent.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: faas-slice-agent
  namespace: faas-slice
  labels:
    app.kubernetes.io/name: faas-slice
    app.kubernetes.io/component: agent
spec:
  # Replicas do not notice an agent's restart, so a large fleet need not take them one by one.
  updateStrategy: {rollingUpdate: {maxUnavailable: 25%}}
  selector:
    matchLabels:
      app.kubernetes.io/name: faas-slice
      app.kubernetes.io/component: agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: faas-slice
        app.kubernetes.io/component: agent
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8083"
        nvidia.cdi.k8s.io/container.agent: management.nvidia.com/gpu=all
    spec:
      serviceAccountName: faas-slice-agent
      hostPID: true
      priorityClassName: system-node-critical
      runtimeClassName: nvidia
      nodeSelector:
        faas-slice/gpu: "true"
      # The GPU Operator cannot unload a driver that these pods have open. They leave for that step of its upgrade.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: nvidia.com/gpu-driver-upgrade-state, operator: NotIn, values: [pod-restart-required]}
                  - {key: nvidia.com/gpu.deploy.client, operator: NotIn, values: [paused-for-driver-upgrade]}
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
      containers:
        - name: agent
          image: "faas-slice:dev"
          imagePullPolicy: IfNotPresent
          securityContext: {privileged: true, runAsUser: 0}
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          args:
            - agent
            - --node=$(NODE_NAME)
            - --pod-ip=$(POD_IP)
            - --simulate-gpus=
            - --function-namespace=openfaas-fn
            - --all-namespaces=false
          ports:
            - {name: health, containerPort: 8083}
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: 10m
              memory: 64Mi
          # It fails only where the agent's loop hangs, as on a driver that does not return.
          startupProbe: {httpGet: {path: /healthz, port: health}, periodSeconds: 1, failureThreshold: 180}
          livenessProbe: {httpGet: {path: /healthz, port: health}, timeoutSeconds: 5}
          volumeMounts:
            - {name: mps, mountPath: /run/faas-slice/mps}
            - {name: plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: cdi, mountPath: /var/run/cdi}
      volumes:
        - name: cdi
          hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}
        - name: mps
          hostPath: {path: /run/faas-slice/mps, type: DirectoryOrCreate}
        - name: plugins
          hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}

---
# Source: faas-slice/templates/mps.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: faas-slice-mps
  namespace: faas-slice
  labels:
    app.kubernetes.io/name: faas-slice
    app.kubernetes.io/component: mps
spec:
  # The end of this pod is the end of every spatial replica on its node, so an upgrade leaves it running.
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels:
      app.kubernetes.io/name: faas-slice
      app.kubernetes.io/component: mps
  template:
    metadata:
      labels:
        app.kubernetes.io/name: faas-slice
        app.kubernetes.io/component: mps
      annotations:
        nvidia.cdi.k8s.io/container.mps: management.nvidia.com/gpu=all
    spec:
      automountServiceAccountToken: false
      hostPID: true
      priorityClassName: system-node-critical
      runtimeClassName: nvidia
      nodeSelector:
        faas-slice/gpu: "true"
      # The GPU Operator cannot unload a driver that these pods have open. They leave for that step of its upgrade.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: nvidia.com/gpu-driver-upgrade-state, operator: NotIn, values: [pod-restart-required]}
                  - {key: nvidia.com/gpu.deploy.client, operator: NotIn, values: [paused-for-driver-upgrade]}
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
      containers:
        - name: mps
          image: "faas-slice:dev"
          imagePullPolicy: IfNotPresent
          securityContext: {privileged: true, runAsUser: 0}
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          args:
            - mps
            - --simulate-gpus=
          # It has no probe: it restarts its own daemons, and a restart of this container would end every client.
          resources:
            requests:
              cpu: 10m
              memory: 256Mi
          volumeMounts:
            - {name: mps, mountPath: /run/faas-slice/mps}
      volumes:
        - name: mps
          hostPath: {path: /run/faas-slice/mps, type: DirectoryOrCreate}

---
# Source: faas-slice/templates/provider.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: faas-slice
  namespace: faas-slice
  labels:
    app.kubernetes.io/name: faas-slice
    app.kubernetes.io/component: provider
spec:
  replicas: 2
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  selector:
    matchLabels:
      app.kubernetes.io/name: faas-slice
      app.kubernetes.io/component: provider
  template:
    metadata:
      labels:
        app.kubernetes.io/name: faas-slice
        app.kubernetes.io/component: provider
      annotations:
        prometheus.io/port: "8080"
        prometheus.io/scrape: "true"
    spec:
      serviceAccountName: faas-slice
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: faas-slice
              app.kubernetes.io/component: provider
      terminationGracePeriodSeconds: 900
      containers:
        - name: provider
          image: "faas-slice:dev"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --namespace=faas-slice
            - --pod-name=$(POD_NAME)
            - --secret-mount-path=/var/secrets
            - --standalone=true
            - --set-nonroot-user=false
            - --runtime-class=nvidia
            - "--park-memory="
            - --park-priority-class=faas-slice-parking
            - --function-namespace=openfaas-fn
            - --all-namespaces=false
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: GOMEMLIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory}}
          ports:
            - {name: http, containerPort: 8080}
            - {name: peers, containerPort: 8082}
          # No probe depends on the API server, since calls do not. A stalled control loop fails /healthz, but not /readyz.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 1, failureThreshold: 300}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 2, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: basic-auth, mountPath: /var/secrets, readOnly: true}
      volumes:
        - name: basic-auth
          secret: {secretName: basic-auth}

---
# Source: faas-slice/templates/apikeys.yaml
# The provider keeps its API keys as ConfigMaps in this namespace. A Role cannot say which ConfigMaps it may create and delete.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: faas-slice-keys}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: "faas-slice"}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, DELETE]}
  matchConditions:
    - name: provider
      expression: request.userInfo.username == "system:serviceaccount:faas-slice:faas-slice"
  variables:
    - name: configMap
      expression: 'request.operation == "DELETE" ? oldObject : object'
  validations:
    - message: the provider may create and delete only the ConfigMaps of its API keys
      expression: >-
        variables.configMap.metadata.name.startsWith("faas-slice-key-") ||
        request.operation == "CREATE" && object.metadata.name == "faas-slice-keys-ever-made"
---
# Source: faas-slice/templates/parking.yaml
# This namespace admits privileged pods, and has the agent's account. A Role cannot say which pods the provider may create.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: faas-slice-parking}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: "faas-slice"}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, DELETE]}
  matchConditions:
    - name: provider
      expression: request.userInfo.username == "system:serviceaccount:faas-slice:faas-slice"
  variables:
    - name: pod
      expression: 'request.operation == "DELETE" ? oldObject : object'
  validations:
    - message: in its own namespace, the provider may create and delete only reservations of memory for parking
      expression: variables.pod.metadata.?labels[?"app.kubernetes.io/component"].orValue("") == "parking"
    - message: a reservation has no volume, no variable, no privilege and none of the host's namespaces
      expression: >-
        request.operation == "DELETE" ||
        !has(object.spec.volumes) && !has(object.spec.initContainers) && !has(object.spec.resourceClaims) &&
        !object.spec.?hostPID.orValue(false) && !object.spec.?hostIPC.orValue(false) && !object.spec.?hostNetwork.orValue(false) &&
        object.spec.containers.all(c, !has(c.env) && !has(c.envFrom) && !has(c.ports) &&
          c.?securityContext.?runAsNonRoot.orValue(false) && !c.securityContext.?allowPrivilegeEscalation.orValue(true) &&
          !c.securityContext.?privileged.orValue(false) && !c.securityContext.?capabilities.?add.hasValue())
---
# Source: faas-slice/templates/apikeys.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: faas-slice-keys}
spec:
  policyName: faas-slice-keys
  validationActions: [Deny]

---
# Source: faas-slice/templates/parking.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: faas-slice-parking}
spec:
  policyName: faas-slice-parking
  validationActions: [Deny]
