# MODEL is the folder that holds the GGUF file: a path below --model-root in `local`, pvc://claim/path in a cluster.
# To run your own llama-server, on the provider's PATH, set LLAMA_IMAGE=host.
version: 1.0
provider:
  name: openfaas
functions:
  llama-cpp:
    image: ${LLAMA_IMAGE:-ghcr.io/ggml-org/llama.cpp:server-cuda-b9246}
    skip_build: true
    annotations:
      kubeshare/gpu_request: "0.5"
      kubeshare/gpu_mem: 8Gi
      faas-slice/model: "${MODEL:-llama}"
      # Where llama-server finds no GPU it runs on the CPU, which is right only on a simulated one. The image has the
      # server in /app.
      faas-slice/command: |
        sh -c '
          PATH=$PATH:/app
          if [ "$3" = --model ] && [ ! -r "$4" ]; then
            echo "error: the weights cannot be loaded from $4 (there is no such file, or it cannot be read);" \
              "set GGUF to the name of a file in the folder MODEL" >&2
            exit 1
          fi
          if [ "$FAAS_SLICE_GPU_SIMULATED" != 1 ]; then
            devices=$(llama-server --list-devices) || exit
            if ! echo "$devices" | grep -q CUDA0; then
              echo "error: the GPU of the slice cannot be reached (llama-server lists no CUDA device);" \
                "use a build of llama.cpp for CUDA, and run faas-slice doctor on that machine" >&2
              exit 1
            fi
            set -- --device CUDA0 "$@"
          fi
          exec llama-server "$@"
        ' llama-server --port $(port)
      # Left to itself, the server would size its layers and context by the memory that is free, and on a temporal
      # slice that may be a neighbour's.
      faas-slice/args: >-
        --model "$(FAAS_SLICE_MODEL_DIR)/${GGUF:-model.gguf}" --alias llama
        --n-gpu-layers all --ctx-size 8192 --fit off
      faas-slice/openai-model: llama
      # The port opens first, and this answers 503 until the model is loaded.
      com.openfaas.ready.http.path: /health
