"""Usage: untrained_gguf.py FOLDER. Write GGUF files with the shapes of large models, whose weights are holes.

They take no room on the disk, and llama.cpp plans their memory as it would for the trained ones.
"""

import math
import os
import sys
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

Shape = tuple[int, ...]


class File:
    """Shapes are written as llama.cpp writes them, with the length of a row first."""

    def __init__(self, path: Path, architecture: str, quantisation: Type) -> None:
        self.path, self.quantisation, self.size = path, quantisation, 0
        self.writer = gguf.GGUFWriter(path, architecture)

    def add(self, prefix: str, tensors: dict[str, Shape]) -> None:
        for name, shape in tensors.items():
            is_matrix = len(shape) > 1 and shape[0] % 32 == 0 and "." not in name and name != "ffn_gate_inp"
            kind = self.quantisation if is_matrix else Type.F32
            if shape[0] % gguf.GGML_QUANT_SIZES[kind][0]:
                kind = Type.Q8_0
            block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
            size = math.prod(shape) // block * block_bytes
            suffix = "" if "." in name or name in ("ssm_a", "ssm_d") else ".weight"
            self.writer.add_tensor_info(prefix + name + suffix, shape[::-1], np.dtype(np.float32), size, kind)
            self.size += math.ceil(size / 32) * 32

    def close(self) -> None:
        self.writer.write_header_to_file()
        self.writer.write_kv_data_to_file()
        self.writer.write_ti_data_to_file()
        self.writer.close()
        os.truncate(self.path, math.ceil(self.path.stat().st_size / 32) * 32 + self.size)


class Model(File):
    def __init__(self, path: Path, architecture: str, quantisation: Type, keys: dict[str, int]) -> None:
        super().__init__(path, architecture, quantisation)
        self.writer.add_tokenizer_model("none")
        self.writer.add_layer_norm_rms_eps(1e-5)
        for key, value in {"context_length": 131072, **keys}.items():
            self.writer.add_uint32(f"{architecture}.{key}", value)
        self.width, self.layers = keys["embedding_length"], range(keys["block_count"])
        self.vocabulary = keys["vocab_size"]
        self.add("", {"token_embd": (self.width, self.vocabulary)})
        if architecture != "bert":
            self.add("", self.norms("output"))

    def add_output(self) -> None:
        self.add("", {"output": (self.width, self.vocabulary)})

    def attention(self, heads: int, kv_heads: int, head: int) -> dict[str, Shape]:
        return {
            "attn_q": (self.width, heads * head),
            "attn_k": (self.width, kv_heads * head),
            "attn_v": (self.width, kv_heads * head),
            "attn_output": (heads * head, self.width),
        }

    def feed_forward(self, wide: int, suffix: str = "", experts: Shape = ()) -> dict[str, Shape]:
        return {
            f"ffn_gate{suffix}": (self.width, wide, *experts),
            f"ffn_up{suffix}": (self.width, wide, *experts),
            f"ffn_down{suffix}": (wide, self.width, *experts),
        }

    def mixture(self, wide: int, experts: int) -> dict[str, Shape]:
        return {"ffn_gate_inp": (self.width, experts), **self.feed_forward(wide, "_exps", (experts,))}

    def norms(self, *names: str) -> dict[str, Shape]:
        return {f"{name}_norm": (self.width,) for name in names}


def shape(layers: int, width: int, wide: int, vocabulary: int) -> dict[str, int]:
    return {"block_count": layers, "embedding_length": width, "feed_forward_length": wide, "vocab_size": vocabulary}


def heads(count: int, kv_count: int, head: int) -> dict[str, int]:
    keys = {"head_count": count, "head_count_kv": kv_count, "key_length": head, "value_length": head}
    return {f"attention.{key}": value for key, value in keys.items()}


def experts(count: int, used: int, wide: int) -> dict[str, int]:
    return {"expert_count": count, "expert_used_count": used, "expert_feed_forward_length": wide}


def llama(path: Path, quantisation: Type, layers: int, width: int, wide: int) -> Model:
    m = Model(path, "llama", quantisation, shape(layers, width, wide, 128256) | heads(width // 128, 8, 128))
    m.add_output()
    for i in m.layers:
        m.add(f"blk.{i}.", m.norms("attn", "ffn") | m.attention(width // 128, 8, 128) | m.feed_forward(wide))
    return m


def gemma3(path: Path, layers: int, width: int, wide: int, count: int, kv_count: int, window: int) -> Model:
    keys = shape(layers, width, wide, 262144) | heads(count, kv_count, 256) | {"attention.sliding_window": window}
    m = Model(path, "gemma3", Type.Q4_0, keys)
    for i in m.layers:
        m.add(f"blk.{i}.", m.norms("attn", "ffn", "post_attention", "post_ffw") | m.attention(count, kv_count, 256))
        m.add(f"blk.{i}.", m.feed_forward(wide) | {"attn_q_norm": (256,), "attn_k_norm": (256,)})
    return m


def qwen3_mixture(path: Path) -> Model:
    m = Model(path, "qwen3moe", Type.IQ4_XS, shape(48, 2048, 6144, 151936) | heads(32, 4, 128) | experts(128, 8, 768))
    m.add_output()
    for i in m.layers:
        m.add(f"blk.{i}.", m.norms("attn", "ffn") | m.attention(32, 4, 128) | m.mixture(768, 128))
        m.add(f"blk.{i}.", {"attn_q_norm": (128,), "attn_k_norm": (128,)})
    return m


def gpt_oss(path: Path) -> Model:
    keys = shape(24, 2880, 2880, 201088) | heads(64, 8, 64) | experts(32, 4, 2880) | {"attention.sliding_window": 128}
    m = Model(path, "gpt-oss", Type.Q4_0, keys)
    m.add_output()
    for i in m.layers:
        m.add(f"blk.{i}.", m.norms("attn", "post_attention") | m.attention(64, 8, 64) | m.mixture(2880, 32))
        m.add(f"blk.{i}.", {"attn_sinks": (64,), "attn_output.bias": (2880,), "ffn_gate_inp.bias": (32,)})
        m.add(f"blk.{i}.", {f"ffn_{part}_exps.bias": (2880, 32) for part in ("gate", "up", "down")})
    return m


def deepseek2(path: Path) -> Model:
    latent = {
        "key_length": 576,
        "value_length": 512,
        "key_length_mla": 192,
        "value_length_mla": 128,
        "kv_lora_rank": 512,
    }
    keys = shape(27, 2048, 10944, 102400) | heads(16, 1, 0) | experts(64, 6, 1408)
    keys |= {f"attention.{key}": value for key, value in latent.items()}
    keys |= {"expert_shared_count": 2, "leading_dense_block_count": 1, "rope.dimension_count": 64}
    m = Model(path, "deepseek2", Type.Q5_K, keys)
    m.add_output()
    for i in m.layers:
        m.add(f"blk.{i}.", m.norms("attn", "ffn") | {"attn_kv_a_norm": (512,), "attn_q": (2048, 16 * 192)})
        m.add(f"blk.{i}.", {"attn_kv_a_mqa": (2048, 576), "attn_k_b": (128, 512, 16), "attn_v_b": (512, 128, 16)})
        m.add(f"blk.{i}.", {"attn_output": (16 * 128, 2048)})
        m.add(f"blk.{i}.", m.mixture(1408, 64) | m.feed_forward(2816, "_shexp") if i else m.feed_forward(10944))
    return m


def state(inner: int, count: int, groups: int) -> dict[str, int]:
    keys = {"conv_kernel": 4, "inner_size": inner, "state_size": 128, "time_step_rank": count, "group_count": groups}
    return {f"ssm.{key}": value for key, value in keys.items()}


def mamba2(path: Path) -> Model:
    # Build 9222 takes the number of the state's heads from this key.
    keys = shape(64, 2560, 0, 50288) | {"attention.head_count": 80} | state(5120, 80, 1)
    m = Model(path, "mamba2", Type.Q8_0, keys)
    for i in m.layers:
        m.add(f"blk.{i}.", m.norms("attn") | {"ssm_in": (2560, 2 * 5120 + 256 + 80), "ssm_out": (5120, 2560)})
        m.add(f"blk.{i}.", {"ssm_conv1d": (4, 5376), "ssm_conv1d.bias": (5376,), "ssm_dt.bias": (80,)})
        m.add(f"blk.{i}.", {"ssm_a": (1, 80), "ssm_d": (1, 80), "ssm_norm.weight": (5120, 1)})
    return m


def qwen35(path: Path) -> Model:
    keys = shape(32, 4096, 12288, 248320) | heads(16, 4, 256) | state(4096, 32, 16) | {"rope.dimension_count": 64}
    m = Model(path, "qwen35", Type.Q4_K, keys)
    m.writer.add_array("qwen35.rope.dimension_sections", [11, 11, 10, 0])
    m.add_output()
    for i in m.layers:
        m.add(f"blk.{i}.", m.norms("attn", "post_attention") | m.feed_forward(12288))
        if i % 4 == 3:
            m.add(f"blk.{i}.", m.attention(16, 4, 256) | {"attn_q": (4096, 8192)})
            m.add(f"blk.{i}.", {"attn_q_norm": (256,), "attn_k_norm": (256,)})
            continue
        m.add(f"blk.{i}.", {"attn_qkv": (4096, 8192), "attn_gate": (4096, 4096), "ssm_out": (4096, 4096)})
        m.add(f"blk.{i}.", {"ssm_conv1d": (4, 8192), "ssm_dt.bias": (32,), "ssm_a": (32,), "ssm_norm": (128,)})
        m.add(f"blk.{i}.", {"ssm_beta": (4096, 32), "ssm_alpha": (4096, 32)})
    return m


def bert(path: Path) -> Model:
    keys = shape(24, 1024, 4096, 250002) | {"attention.head_count": 16, "context_length": 8192, "pooling_type": 2}
    m = Model(path, "bert", Type.Q4_K, keys)
    m.writer.add_layer_norm_eps(1e-5)
    m.writer.add_token_type_count(1)
    m.writer.add_causal_attention(False)
    m.add(
        "",
        {"position_embd.weight": (1024, 8192), "token_types.weight": (1024, 1)} | biased_norms(1024, "token_embd_norm"),
    )
    for i in m.layers:
        m.add(f"blk.{i}.", m.attention(16, 16, 64) | {"ffn_up": (1024, 4096), "ffn_down": (4096, 1024)})
        m.add(f"blk.{i}.", biased_norms(1024, "attn_output_norm", "layer_output_norm"))
    return m


def biased_norms(width: int, *names: str) -> dict[str, Shape]:
    return {f"{name}.{part}": (width,) for name in names for part in ("weight", "bias")}


def projector(path: Path) -> File:
    """SmolVLM's encoder of images, which goes with SmolLM2-135M."""
    f = File(path, "clip", Type.F16)
    keys = {
        "image_size": 512,
        "patch_size": 16,
        "embedding_length": 768,
        "feed_forward_length": 3072,
        "block_count": 12,
    }
    for key, value in (keys | {"attention.head_count": 12, "projection_dim": 576, "projector.scale_factor": 4}).items():
        f.writer.add_uint32(f"clip.vision.{key}", value)
    f.writer.add_float32("clip.vision.attention.layer_norm_epsilon", 1e-6)
    f.writer.add_array("clip.vision.image_mean", [0.5] * 3)
    f.writer.add_array("clip.vision.image_std", [0.5] * 3)
    f.writer.add_bool("clip.has_vision_encoder", True)
    f.writer.add_string("clip.projector_type", "idefics3")
    f.add("mm.model.", {"fc": (768 * 16, 576)})
    f.add("v.", {"patch_embd": (16, 16, 3, 768), "position_embd.weight": (768, 1024)} | biased_norms(768, "post_ln"))
    for i in range(12):
        f.add(f"v.blk.{i}.", {f"attn_{part}": (768, 768) for part in ("q", "k", "v", "out")})
        f.add(f"v.blk.{i}.", {"ffn_up": (768, 3072), "ffn_down": (3072, 768)} | biased_norms(768, "ln1", "ln2"))
    return f


def write(folder: Path) -> None:
    for model in (
        llama(folder / "llama-3-8b-q4_k.gguf", Type.Q4_K, 32, 4096, 14336),
        llama(folder / "llama-3-70b-q2_k.gguf", Type.Q2_K, 80, 8192, 28672),
        gemma3(folder / "gemma-3-1b-q4_0.gguf", 26, 1152, 6912, 4, 1, 512),
        gemma3(folder / "gemma-3-12b-q4_0.gguf", 48, 3840, 15360, 16, 8, 1024),
        qwen3_mixture(folder / "qwen3-30b-a3b-iq4_xs.gguf"),
        gpt_oss(folder / "gpt-oss-20b-q4_0.gguf"),
        deepseek2(folder / "deepseek-v2-lite-q5_k.gguf"),
        mamba2(folder / "mamba2-2.7b-q8_0.gguf"),
        qwen35(folder / "qwen3.5-9b-q4_k.gguf"),
        bert(folder / "bge-m3-q4_k.gguf"),
        projector(folder / "projector"),
    ):
        model.close()


if __name__ == "__main__":
    write(Path(sys.argv[1]))
