# MODEL is the folder that holds the GGUF file: a path below --model-root in `local`, pvc://claim/path in a cluster.
version: 1.0
provider:
  name: openfaas
functions:
  llama-cpp:
    image: ghcr.io/ggml-org/llama.cpp:server-cuda-b9246
    skip_build: true
    annotations:
      kubeshare/gpu_request: "0.5"
      kubeshare/gpu_mem: 8Gi
      faas-slice/model: "${MODEL:-llama}"
      # These follow the image's llama-server, which listens on 8080. Left to itself, it would size its layers and
      # context by the memory that is free, and on a temporal slice that may be a neighbour's.
      faas-slice/args: >-
        --model "$(FAAS_SLICE_MODEL_DIR)/${GGUF:-model.gguf}" --alias llama
        --n-gpu-layers all --ctx-size 8192 --fit off
      faas-slice/openai-model: llama
      # The port opens first, and this answers 503 until the model is loaded.
      com.openfaas.ready.http.path: /health
