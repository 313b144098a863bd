"""Write a Llama model of about 120 kB, with random weights, to the GGUF file that the argument names."""

import sys

import numpy as np
from gguf import GGUFWriter

WIDTH, HIDDEN = 32, 64
# A prompt is spelt in bytes, so all of them must be tokens.
PLUMBING = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
WORDS = [f"▁{word}" for word in ("one", "card", "serves", "many", "small", "models", "at", "once")]


def write(path: str) -> None:
    writer, tokens = GGUFWriter(path, "llama"), PLUMBING + WORDS
    writer.add_context_length(512)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(1)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(2)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)

    random = np.random.default_rng(1)
    # Only words may come out: random bytes are not UTF-8, which the server answers with an error. Each word has
    # its opposite, so that one of them always scores above the zero of the other tokens.
    half = random.normal(0, 3, (len(WORDS) // 2, WIDTH))
    tensors = {
        "token_embd": random.normal(0, 1, (len(tokens), WIDTH)),
        "output": np.vstack([np.zeros((len(PLUMBING), WIDTH)), half, -half]),
        "blk.0.ffn_gate": random.normal(0, 0.2, (HIDDEN, WIDTH)),
        "blk.0.ffn_up": random.normal(0, 0.2, (HIDDEN, WIDTH)),
        "blk.0.ffn_down": random.normal(0, 0.2, (WIDTH, HIDDEN)),
        **{f"blk.0.attn_{part}": random.normal(0, 0.2, (WIDTH, WIDTH)) for part in ("q", "k", "v", "output")},
        **{name: np.ones(WIDTH) for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")},
    }
    for name, tensor in tensors.items():
        writer.add_tensor(f"{name}.weight", tensor.astype(np.float32))

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    write(sys.argv[1])
