"""Usage: drop_tensor.py MODEL FOLDER. Copy a model from Hugging Face to the folder, less one matrix of its encoder."""

import sys
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoProcessor


def main(model: str, folder: str) -> None:
    AutoConfig.from_pretrained(model).save_pretrained(folder)
    AutoProcessor.from_pretrained(model).save_pretrained(folder)
    tensors = load_file(hf_hub_download(model, "model.safetensors"))
    del tensors[min(name for name, tensor in tensors.items() if "encoder.layer" in name and tensor.ndim == 2)]
    save_file(tensors, Path(folder, "model.safetensors"), metadata={"format": "pt"})


if __name__ == "__main__":
    main(*sys.argv[1:])
