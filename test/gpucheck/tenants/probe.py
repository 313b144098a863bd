"""A tenant that reports what it sees of its GPU, and works on it on request. With no CUDA it uses the CPU.

/                   what it sees; `probe.py --once` prints the same and exits
/work?seconds=S     multiplies matrices for that long, at least once, and checks the product
/multiply           ten large products, which fill the GPU
/keep?mib=N         allocates that much, and keeps it
/kept               a checksum of what it keeps, and how long its last /sleep and /wake_up took
/sleep, /wake_up    move what it keeps to the host and back, as vLLM's do
/allocate?mib=N     tries to allocate that much, and frees it
/churn              keeps large products queued from now on, outside any call

`probe.py --lazy` leaves the GPU untouched until its first call.
It needs examples/resnet50 on PYTHONPATH, for the HTTP server.
"""

import functools
import json
import os
import resource
import subprocess
import sys
import threading
import time
from http import HTTPStatus
from urllib.parse import parse_qsl, urlsplit

import torch

import httpd

# This value of RLIMIT_RSS tells a simulated GPU that a process holds no memory now.
HOLDS_NOTHING = 1 << 50


class Probe:
    def __init__(self) -> None:
        self.cuda = torch.cuda.is_available()
        self.device = "cuda" if self.cuda else "cpu"
        self.dtype = torch.float16 if self.cuda else torch.float32
        self.small, self.large = (1024, 4096) if self.cuda else (64, 128)
        self.kept: list[torch.Tensor] = []
        self.stand_ins: list[subprocess.Popen[bytes]] = []
        self.move_seconds = {"sleepSeconds": 0.0, "wakeSeconds": 0.0}
        # A process is on the GPU, and a client of MPS, only once it has a context.
        torch.ones(1, device=self.device).item()

    def handle(self, request: httpd.Request) -> dict[str, object]:
        url = urlsplit(request.target)
        query = dict(parse_qsl(url.query))
        match url.path:
            case "/":
                return self.describe()
            case "/work":
                self.work(self.small, float(query.get("seconds", "0")))
                return {"pid": os.getpid()}
            case "/multiply":
                self.work(self.large, 0)
                return {}
            case "/keep":
                self.keep(int(query["mib"]))
                return {}
            case "/kept":
                return {"pid": os.getpid(), "checksum": self.checksum(), **self.move_seconds}
            case "/sleep":
                self.move_seconds["sleepSeconds"] = self.move(to_host=True)
                return {}
            case "/wake_up":
                self.move_seconds["wakeSeconds"] = self.move(to_host=False)
                return {}
            case "/allocate":
                return {"allocated": self.allocate(int(query["mib"]))}
            case "/churn":
                self.work(self.large, 0)  # A failure shows in this reply, where the thread's would go unseen.
                threading.Thread(target=self.work, args=(self.large, float("inf")), daemon=True).start()
                return {}
        raise httpd.RefusalError(f"{url.path} is not one of the probe's paths", HTTPStatus.NOT_FOUND)

    def describe(self) -> dict[str, object]:
        return {
            "pid": os.getpid(),
            "torch": str(torch.__version__),
            "device": self.device,
            "sms": torch.cuda.get_device_properties(0).multi_processor_count if self.cuda else 0,
            "freeMiB": torch.cuda.mem_get_info(0)[0] >> 20 if self.cuda else 0,
            "pipes": os.environ.get("CUDA_MPS_PIPE_DIRECTORY", ""),
        }

    def work(self, side: int, seconds: float) -> None:
        # The side is a power of two, so this matrix is exactly its own square, in fp16 too.
        matrix = torch.full((side, side), 1 / side, dtype=self.dtype, device=self.device)
        end = time.monotonic() + seconds
        while True:
            product = matrix
            for _ in range(10):
                product = product @ matrix
            if not torch.equal(product, matrix):
                raise ArithmeticError("the product is wrong")
            if time.monotonic() >= end:
                return

    def keep(self, mib: int) -> None:
        size = mib << 20 if self.cuda else mib << 3
        self.kept.append(torch.empty(size, dtype=torch.uint8, device=self.device).random_())
        if self.cuda:
            torch.cuda.synchronize()
        else:
            # A simulated GPU reads a process's memory from the environment that it started with, so a child stands in.
            environment = {**os.environ, "FAAS_SLICE_SIMULATED_MEMORY": f"{mib}Mi"}
            self.stand_ins.append(subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=environment))

    def checksum(self) -> int:
        if any(tensor.device.type != self.device for tensor in self.kept):
            raise httpd.RefusalError("it was called while asleep", HTTPStatus.CONFLICT)
        # Bytes would be widened to be summed, which takes eight times their memory.
        return sum(int(tensor.view(torch.int64).sum().item()) for tensor in self.kept) % (1 << 53)

    def move(self, to_host: bool) -> float:
        start = time.monotonic()
        self.kept = [tensor.to("cpu" if to_host else self.device) for tensor in self.kept]
        if self.cuda:
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
        for child in self.stand_ins:
            limit = HOLDS_NOTHING if to_host else resource.RLIM_INFINITY
            resource.prlimit(child.pid, resource.RLIMIT_RSS, (limit, resource.RLIM_INFINITY))
        return time.monotonic() - start

    def allocate(self, mib: int) -> bool:
        try:
            block = torch.empty(mib << 20, dtype=torch.uint8, device=self.device)
        except torch.cuda.OutOfMemoryError:
            return False
        block[-1:].fill_(1).item()
        del block
        torch.cuda.empty_cache()
        return True


def main() -> None:
    torch.set_num_threads(1)
    if sys.argv[1:] == ["--lazy"]:
        lazy = functools.cache(Probe)
        httpd.serve(lambda request: lazy().handle(request))
    try:
        probe = Probe()
    except RuntimeError as error:
        # A status quotes the last line printed, and CUDA's errors have their cause in the first.
        sys.exit(str(error).partition("\n")[0])
    if sys.argv[1:] == ["--once"]:
        print(json.dumps(probe.describe()))
    else:
        httpd.serve(probe.handle)


if __name__ == "__main__":
    main()
