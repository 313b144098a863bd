# In a cluster, set CACHE to pvc://claim. For a gated model, add "secrets: [hf-token]".
version: 1.0
provider:
  name: openfaas
functions:
  vllm:
    annotations:
      faas-slice/engine: vllm
      faas-slice/model: "hf://${HF_MODEL:-Qwen/Qwen2.5-1.5B-Instruct}"
      faas-slice/cache: "${CACHE:-true}"
      faas-slice/openai-model: ${OPENAI_MODEL:-qwen}
