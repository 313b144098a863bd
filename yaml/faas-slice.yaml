# Generated from chart/faas-slice by "make generate". See docs/kubernetes.md for what to create first.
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
          FunctionGroup is functions of one namespace that call each other. They are placed in order and near each other,
          and a call to one wakes all that it depends on.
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
            description: FunctionGroupSpec is who calls whom.
            properties:
              members:
                description: Members are functions. A dependency that is not listed
                  is a member too.
                items:
                  description: GroupMember is one function.
                  properties:
                    dependencies:
                      description: Dependencies are the functions that it calls, or
                        that are called after it.
                      items:
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      type: array
                    name:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                type: array
              order:
                description: |-
                  Order is KahnSort, TarjanSort, ReverseKahn, ReverseTarjan, AlternateKahn or AlternateTarjan.
                  KahnSort is the default, and stands in for any other name.
                type: string
            required:
            - members
            type: object
          status:
            description: FunctionGroupStatus is the members in order.
            properties:
              conditions:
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
                items:
                  description: OrderedMember is a member in its place.
                  properties:
                    index:
                      description: Index counts from 1.
                      format: int32
                      type: integer
                    name:
                      type: string
                    runningReplicas:
                      description: RunningReplicas counts those that are ready, parked
                        ones too.
                      format: int32
                      type: integer
                  required:
                  - index
                  - name
                  - runningReplicas
                  type: object
                type: array
              order:
                description: Order is the one in use.
                type: string
              orderedAt:
                description: OrderedAt is when this order was worked out.
                format: date-time
                type: string
              runningReplicas:
                description: RunningReplicas adds up those of the members.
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
          FunctionProfile is what an agent applies to the slices of the function of the same name, and the speeds that
          were measured on them. faas-slice writes it, and users read it.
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
            description: FunctionProfileSpec is the slice of one revision. An agent
              applies the lesser of this and a pod's booking.
            properties:
              hash:
                description: Hash is that of the other fields.
                type: string
              limitThousandths:
                format: int32
                type: integer
              memoryBytes:
                description: MemoryBytes is missing where the memory follows from
                  the request.
                format: int64
                type: integer
              mode:
                description: Mode is spatial or temporal.
                type: string
              requestThousandths:
                description: RequestThousandths is missing where the request follows
                  from the memory and the card.
                format: int32
                type: integer
              revision:
                description: Revision is that of the pods that it is for. Others keep
                  to their booking.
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
                description: Code is a hash of what ran. The results are dropped when
                  the function's differs.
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
                      description: Simulated says that the figures tell nothing about
                        any real GPU.
                      type: boolean
                    slices:
                      description: Slices go from the smallest to the largest.
                      items:
                        description: MeasuredSlice is what one replica did on a slice
                          of one size.
                        properties:
                          computeThousandths:
                            format: int32
                            type: integer
                          loads:
                            items:
                              description: MeasuredLoad is what some callers got,
                                each of which sent its next call when the last was
                                answered.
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
                              it was seen to use.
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
            description: SharePodSpec is what a function runs, and how many times.
            properties:
              podSpec:
                description: |-
                  PodSpec is a core PodSpec. Its first container gets the slice, and serves calls on port 8080, or that of faas-slice/port.
                  It is decoded object by object, so that one bad manifest cannot break a list of them.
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
                  Details holds the facts behind the Ready condition's message while replicas start or wait, as JSON.
                  It is for faas-slice's own providers, and its fields may change.
                type: string
              digests:
                additionalProperties:
                  type: string
                description: Digests has, by revision, the image that the tag gave
                  when that revision first pulled it. Its later pods run the same.
                type: object
              failedRevision:
                description: FailedRevision was given up because of Failure, without
                  ever being ready.
                type: string
              failure:
                type: string
              lastWords:
                description: LastWords are those of the replica that failed last.
                  They outlive its pod.
                properties:
                  lines:
                    items:
                      description: LogLine is one line of a replica's output.
                      properties:
                        text:
                          type: string
                        time:
                          description: Time is in RFC 3339, to the nanosecond.
                          type: string
                      required:
                      - text
                      - time
                      type: object
                    type: array
                  replica:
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
                description: ReadyVersion is the SharePod as it was at that revision,
                  which is brought back if a later one never becomes ready.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replicas:
                description: Replicas counts the pods that are not being stopped.
                format: int32
                type: integer
              selector:
                description: Selector finds the pods, for a HorizontalPodAutoscaler.
                type: string
              slice:
                description: Slice is what each replica asks for, in words.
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
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch]}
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
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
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
          # No probe depends on the API server, since calls do not.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 1, failureThreshold: 300}
          readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 5}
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
