# Deploy from the repository's root. For Kubernetes, set IMAGE to an image built from the Dockerfile.
version: 1.0
provider:
  name: openfaas
functions:
  resnet50:
    lang: dockerfile
    handler: ./examples/resnet50
    image: ${IMAGE:-host}
    # What `image: host` runs. A container runs its own entry point.
    fprocess: '"${PYTHON:-python3}" "${PWD}/examples/resnet50/main.py"'
    environment:
      # One call on the GPU and one ready behind it, so that the slice does not idle while a reply travels.
      # Further calls wait in faas-slice, where any replica can take them.
      max_inflight: "2"
      # A file, a URL, or `random`. Left empty, it is the URL of weights that were trained on ImageNet.
      weights: "${WEIGHTS}"
    labels:
      com.openfaas.scale.min: "2"
    annotations:
      kubeshare/gpu_request: "0.25"
      kubeshare/gpu_mem: 2Gi
      # A host process keeps its download in ~/.cache/torch. A container downloads at every start, unless CACHE is
      # true on one machine, or pvc://claim in a cluster.
      faas-slice/cache: "${CACHE:-false}"
