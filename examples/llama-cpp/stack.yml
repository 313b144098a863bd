# MODEL is hf://ORG/REPO, a URL, or file:///path. In a cluster, set CACHE to pvc://claim.
version: 1.0
provider:
  name: openfaas
functions:
  llama-cpp:
    annotations:
      faas-slice/engine: llama.cpp
      faas-slice/model: "${MODEL:-hf://ggml-org/gemma-3-1b-it-GGUF}"
      faas-slice/cache: "${CACHE:-true}"
      faas-slice/openai-model: llama
