"""Usage: to_gguf.py MODEL FILE. Download SmolLM2 from Hugging Face, and write it as a GGUF file for llama.cpp.

conda-forge's llama.cpp comes without its converter. This one knows only SmolLM2's layout and tokenizer.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import gguf
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file


def read_json(model: str, name: str) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(Path(hf_hub_download(model, name)).read_bytes())
    return content


def add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, model: str, config: dict[str, Any]) -> None:
    tokenizer = read_json(model, "tokenizer.json")
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(read_json(model, "tokenizer_config.json")["chat_template"])


def interleave(projection: torch.Tensor, heads: int) -> torch.Tensor:
    """Reorders each head's rows. Transformers rotates row i with row i + half, and llama.cpp rotates neighbours."""
    first_halves, second_halves = projection.unflatten(0, (heads, -1)).chunk(2, dim=1)
    return torch.stack([first_halves, second_halves], dim=2).flatten(0, 2)


def add_tensors(writer: gguf.GGUFWriter, model: str, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(hf_hub_download(model, "model.safetensors")).items():
        if name.endswith("q_proj.weight"):
            tensor = interleave(tensor, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            tensor = interleave(tensor, config["num_key_value_heads"])
        # With fp16 weights llama.cpp would round every layer's input too, and its answers would vary more.
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), tensor.float().numpy())


def convert(model: str, path: Path) -> None:
    config = read_json(model, "config.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    # The file gets its name only once it is whole, since a later run takes it as it finds it.
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, path.name)
        writer = gguf.GGUFWriter(partial, "llama")
        add_shape(writer, config)
        add_tokenizer(writer, model, config)
        add_tensors(writer, model, config)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        partial.replace(path)


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))
