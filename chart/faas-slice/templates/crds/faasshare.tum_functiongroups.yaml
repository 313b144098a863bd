---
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
