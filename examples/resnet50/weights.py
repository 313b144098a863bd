"""Reads ResNet-50's weights from a file or a URL, in PyTorch's format or as safetensors."""

import hashlib
import json
import os
import shutil
import tempfile
import urllib.request
from pathlib import Path

import torch

# HF_ENDPOINT names a mirror, as it does for Hugging Face's own libraries.
_HUB = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
# These were trained on ImageNet for the timm library, and are under the Apache 2.0 licence.
DEFAULT = f"{_HUB}/timm/resnet50.a1_in1k/resolve/main/model.safetensors"
# This source keeps the network's initial weights. It is for measuring speed where nothing can be downloaded.
RANDOM = "random"
SILENCE_SECONDS = 60

_DTYPES = {"F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16, "I64": torch.int64}


def load(model: torch.nn.Module, source: str) -> None:
    """Replaces all of the model's weights. A URL is downloaded once, to PyTorch's cache."""
    if "://" not in source:
        model.load_state_dict(_read(Path(source)))
        return
    # Many URLs end in the same file name, so the cache goes by the whole URL.
    cached = Path(torch.hub.get_dir(), "checkpoints", "resnet50-" + hashlib.sha256(source.encode()).hexdigest()[:16])
    if cached.exists():
        model.load_state_dict(_read(cached))
        return
    cached.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cached.parent) as folder:
        download = Path(folder, "download")
        _download(source, download)
        # Only a file that loads enters the cache, so that a proxy's error page is not kept for good.
        model.load_state_dict(_read(download))
        download.replace(cached)


def _download(url: str, path: Path) -> None:
    with urllib.request.urlopen(url, timeout=SILENCE_SECONDS) as reply, path.open("wb") as file:
        shutil.copyfileobj(reply, file)
        size = int(reply.headers.get("Content-Length", file.tell()))
        if file.tell() != size:
            raise ConnectionError(f"the download ended after {file.tell()} of {size} bytes")


def _read(path: Path) -> dict[str, torch.Tensor]:
    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    if is_safetensors:
        return _read_safetensors(path)
    state: dict[str, torch.Tensor] = torch.load(path, map_location="cpu", weights_only=True)
    return state


def _read_safetensors(path: Path) -> dict[str, torch.Tensor]:
    """Reads the format without its library, so that the example needs nothing but PyTorch.

    The file holds the length of a JSON index in 8 bytes, then that index, and then the tensors' bytes.
    """
    with path.open("rb") as file:
        index = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = file.read()
    index.pop("__metadata__", None)
    state = {}
    for name, entry in index.items():
        start, end = entry["data_offsets"]
        flat = torch.frombuffer(bytearray(data[start:end]), dtype=_DTYPES[entry["dtype"]])
        state[name] = flat.reshape(entry["shape"])
    return state
