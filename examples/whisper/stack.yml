# Deploy from the repository's root. For Kubernetes, set IMAGE to an image built from the Dockerfile, and CACHE to
# pvc://claim.
version: 1.0
provider:
  name: openfaas
functions:
  whisper:
    lang: dockerfile
    handler: ./examples/whisper
    image: ${IMAGE:-host}
    # What `image: host` runs. A container runs its own entry point.
    fprocess: '"${PYTHON:-python3}" "${PWD}/examples/whisper/app.py"'
    environment:
      HF_MODEL: ${HF_MODEL:-openai/whisper-tiny}
      # One call on the GPU and one ready behind it. Further calls wait in faas-slice, where any replica can take them.
      max_inflight: "2"
    annotations:
      kubeshare/gpu_request: "0.25"
      kubeshare/gpu_mem: 2Gi
      # To load weights that you have, put faas-slice/model in this key's place.
      faas-slice/cache: "${CACHE:-true}"
      faas-slice/openai-model: whisper
