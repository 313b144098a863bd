---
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
