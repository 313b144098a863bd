"""Chooses the device and loads the weights, or ends the process with one line that gives the cause and the cure.

faas-slice quotes that line in the function's status. Each Python example has an identical copy of this file, so that
its folder can be built and copied alone.
"""

import contextlib
import os
import sys
import textwrap
import traceback
from collections.abc import Iterator
from typing import NoReturn

import torch

MAX_CAUSE = 500
MAX_SOURCE = 300


def choose_device() -> str:
    """Gives "cuda" or "cpu". A replica with a slice of a real GPU never falls back to the CPU."""
    if os.environ.get("FAAS_SLICE_GPU_SIMULATED") == "1":
        return "cpu"
    has_slice = "FAAS_SLICE_GPU_MEM_BYTES" in os.environ
    if not has_slice:
        return "cuda" if torch.cuda.is_available() else "cpu"

    problem = "the GPU of the slice cannot be reached"
    if not torch.backends.cuda.is_built():
        _exit(problem, f"PyTorch {torch.__version__} was built without CUDA", "install a build of PyTorch for CUDA")
    try:
        # Only a kernel that runs shows that the driver, the card and MPS all accept this process.
        torch.ones(1, device="cuda").item()
    except Exception as error:  # PyTorch raises several kinds, depending on how far CUDA got.
        traceback.print_exc()
        cure = f"run faas-slice doctor on that machine, and check that its driver supports CUDA {torch.version.cuda}"
        _exit(problem, _root_cause(error), cure)
    return "cuda"


@contextlib.contextmanager
def loading(source: str, cure: str) -> Iterator[None]:
    """Ends the process if the block fails to download or read the weights."""
    try:
        yield
    except Exception as error:  # Each library has errors of its own, and none of them leaves a model to serve.
        traceback.print_exc()
        name = source if len(source) <= MAX_SOURCE else "..." + source[-MAX_SOURCE:]
        _exit(f"the weights cannot be loaded from {name}", _root_cause(error), cure)


def _root_cause(error: BaseException) -> str:
    """Describes the first error of a chain, since libraries wrap a refused connection in several of their own."""
    while earlier := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        error = earlier
    first_sentence = str(error).strip().partition("\n")[0].partition(". ")[0]
    return textwrap.shorten(f"{type(error).__name__}: {first_sentence}", MAX_CAUSE, placeholder="...")


def _exit(problem: str, cause: str, cure: str) -> NoReturn:
    sys.exit(f"error: {problem} ({cause}); {cure}")
