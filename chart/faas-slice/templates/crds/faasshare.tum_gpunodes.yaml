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
    name: v1
    schema:
      openAPIV3Schema:
        description: GPUNode is the GPUs of the node of the same name. faas-slice
          writes it, and users read it.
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
            description: GPUNodeStatus has two writers, and each patches its own fields
              alone.
            properties:
              address:
                description: Address is where the agent says how busy the GPUs are.
                type: string
              booked:
                description: Booked sums them up in words.
                type: string
              bookings:
                description: Bookings has an entry for each GPU with a replica.
                items:
                  description: GPUBookings is the sum of one GPU's bookings.
                  properties:
                    computeThousandths:
                      format: int32
                      type: integer
                    memoryBytes:
                      format: int64
                      type: integer
                    mode:
                      description: Mode is spatial or temporal.
                      type: string
                    replicas:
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
                description: BootID is the node's. A GPU's fault is remembered until
                  that changes, or the GPUNode is deleted.
                type: string
              gpus:
                items:
                  description: GPU is one card.
                  properties:
                    fault:
                      description: Fault says which.
                      type: string
                    gate:
                      description: Gate says whether the driver has the checkpoint
                        calls, which time shares and parking need.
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
                    memoryBytes:
                      description: MemoryBytes is what can be booked.
                      format: int64
                      type: integer
                    model:
                      type: string
                    mps:
                      description: MPS says whether the node has MPS, which spatial
                        slices need.
                      type: boolean
                    simulated:
                      type: boolean
                    totalMemoryBytes:
                      description: TotalMemoryBytes is what a process is told that
                        the card has.
                      format: int64
                      type: integer
                    unified:
                      description: Unified says that the card's memory is the host's.
                        Nothing is parked on it.
                      type: boolean
                    uuid:
                      type: string
                    whyNoGate:
                      description: WhyNoGate says why a driver that has those calls
                        cannot make them yet.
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
              pods:
                description: Pods lists the pods that the agent has acted on, or has
                  something to report of.
                items:
                  description: PodReport is what the agent did to one pod.
                  properties:
                    detached:
                      description: Detached says that the drained pod has left MPS,
                        and can be ended without harm to its neighbours.
                      type: boolean
                    listening:
                      description: Listening has the addresses, between spaces, that
                        a pod which is slow to start was last seen to listen on.
                      type: string
                    obeyed:
                      description: Obeyed is the step of its parking that the agent
                        has carried out, or has failed at because of Refusal.
                      type: string
                    offGPU:
                      description: OffGPU says that the pod is ready and awake, and
                        has no process on its GPU.
                      type: boolean
                    peakMemoryBytes:
                      description: PeakMemoryBytes is the most GPU memory that a pod
                        which is being profiled, or has failed, was seen to use.
                      format: int64
                      type: integer
                    refusal:
                      type: string
                    requestThousandths:
                      description: RequestThousandths is the share that the gate gives
                        a temporal pod.
                      format: int32
                      type: integer
                    stopped:
                      description: Stopped is why the agent last killed the pod's
                        processes.
                      type: string
                    stoppedFor:
                      description: StoppedFor is the same as the reason of a restart
                        in the metrics.
                      type: string
                    stoppedIn:
                      description: StoppedIn is the name of that container's cgroup,
                        which holds its ID.
                      type: string
                    uid:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                    unheld:
                      description: Unheld is why the gate cannot hold it.
                      type: string
                    unsound:
                      description: Unsound says that the Refusal came from a failed
                        checkpoint, after which the pod's container is restarted.
                      type: boolean
                  required:
                  - uid
                  type: object
                type: array
              profiles:
                description: Profiles are those of the node's live pods, by namespace
                  and name. The agent fetches one when its hash changes.
                items:
                  description: ProfileInUse names a FunctionProfile as it is now.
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
                description: Skipped says which cards are not used, and why.
                items:
                  type: string
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
