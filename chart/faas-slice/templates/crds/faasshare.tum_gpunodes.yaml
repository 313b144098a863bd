---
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
