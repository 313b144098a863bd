# In a cluster, set CACHE to pvc://claim.
version: 1.0
provider:
  name: openfaas
functions:
  vllm:
    # Releases up to 0.22 cannot read the UUID that a replica has in CUDA_VISIBLE_DEVICES.
    image: docker.io/vllm/vllm-openai:v0.25.1
    skip_build: true
    secrets: [hf-token]
    annotations:
      kubeshare/gpu_request: "0.5"
      kubeshare/gpu_mem: 8Gi
      faas-slice/port: "8000"
      # These follow the image's `vllm serve`. --enforce-eager gives up CUDA graphs, whose memory it only estimates.
      faas-slice/args: >-
        ${HF_MODEL:-Qwen/Qwen2.5-1.5B-Instruct} --served-model-name ${OPENAI_MODEL:-qwen}
        --gpu-memory-utilization $(FAAS_SLICE_GPU_MEM_FRACTION)
        --enforce-eager --max-model-len 8192 --max-num-seqs 32
      faas-slice/secret-env: HF_TOKEN=hf-token
      faas-slice/cache: "${CACHE:-true}"
      # The first start downloads the weights.
      faas-slice/start-timeout: 30m
      faas-slice/openai-model: ${OPENAI_MODEL:-qwen}
      com.openfaas.ready.http.path: /health
      # To park it by vLLM's sleep mode while it is idle, add --enable-sleep-mode to the arguments and uncomment the rest.
      # The development mode also opens /collective_rpc to every caller: see "Parking vLLM" in docs/model-servers.md.
      # faas-slice/park-after: 5m
      # faas-slice/park-path: /sleep?level=1
      # faas-slice/wake-path: /wake_up
    # environment:
    #   VLLM_SERVER_DEV_MODE: "1"
