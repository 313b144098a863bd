"""Usage: others_to_gguf.py MODEL FILE. Download a GPT-2 or a BERT from Hugging Face, and write it as GGUF in fp16.

A BERT with a classifier becomes a reranker, and any other a model for embeddings.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

Tensors = dict[str, torch.Tensor]


def read_json(model: str, name: str) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(Path(hf_hub_download(model, name)).read_bytes())
    return content


def describe_gpt2(writer: gguf.GGUFWriter, model: str, config: dict[str, Any], tensors: Tensors) -> Tensors:
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_block_count(config["n_layer"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    vocabulary = read_json(model, "tokenizer.json")["model"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(vocabulary["vocab"], key=vocabulary["vocab"].get))
    writer.add_token_merges(vocabulary["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    # GPT-2 stores its layers' matrices transposed, and its causal mask as a tensor.
    return {
        name: tensor.T.contiguous() if ".c_" in name and tensor.dim() > 1 else tensor
        for name, tensor in tensors.items()
        if not name.endswith(".attn.bias")
    }


def spelled_for_llama(token: str) -> str:
    """WordPiece marks the pieces that continue a word, and llama.cpp those that begin one."""
    if token.startswith("[") and token.endswith("]"):
        return token
    return token.removeprefix("##") if token.startswith("##") else "▁" + token


def describe_bert(writer: gguf.GGUFWriter, model: str, config: dict[str, Any], tensors: Tensors) -> Tensors:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    ids = read_json(model, "tokenizer.json")["model"]["vocab"]
    writer.add_tokenizer_model("bert")
    writer.add_token_list([spelled_for_llama(token) for token in sorted(ids, key=ids.get)])
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_eos_token_id(ids["[SEP]"])
    kept = {name.removeprefix("bert."): tensor for name, tensor in tensors.items() if "position_ids" not in name}
    if "classifier.weight" not in kept:
        writer.add_pooling_type(gguf.PoolingType.MEAN)
        return {name: tensor for name, tensor in kept.items() if not name.startswith("pooler.")}
    return {
        name.replace("pooler.dense", "cls").replace("classifier", "cls.output"): tensor for name, tensor in kept.items()
    }


def convert(model: str, path: Path) -> None:
    config = read_json(model, "config.json")
    describe, architecture = {
        "gpt2": (describe_gpt2, gguf.MODEL_ARCH.GPT2),
        "bert": (describe_bert, gguf.MODEL_ARCH.BERT),
    }[config["model_type"]]
    writer = gguf.GGUFWriter(path, config["model_type"])
    tensors = describe(writer, model, config, load_file(hf_hub_download(model, "model.safetensors")))
    names = gguf.get_tensor_name_map(architecture, config.get("n_layer") or config["num_hidden_layers"])
    for name, tensor in tensors.items():
        renamed = names.get_name(name, try_suffixes=[".weight", ".bias"]) or name
        # llama.cpp adds these to its fp32 values, and only multiplies by the others.
        is_added = tensor.dim() == 1 or renamed.startswith(("position_embd", "token_types"))
        writer.add_tensor(renamed, (tensor.float() if is_added else tensor.half()).numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))
