---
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
