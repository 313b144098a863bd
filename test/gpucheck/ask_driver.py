"""Usage: ask_driver.py GPU_UUID NAME=PID... Print what NVIDIA's driver replies about a card and these processes.

It makes the calls that faas-slice makes, in and out of their proper order, and shares no code with it. Each reply is
one line of JSON, printed at once, so that a call that hangs does not lose the earlier ones.
The processes are locked, parked and woken, so name only those that the check has started.
"""

import ctypes
import json
import sys
from ctypes import byref, c_int, c_uint, c_ulonglong, c_void_p

LOCK_TIMEOUT_MS = 5000
MAX_PROCESSES = 256
# The first two, the second Lock and the first Restore are out of order, to show how the driver refuses them.
CHECKPOINT_STEPS = ["Unlock", "Checkpoint", "Lock", "Lock", "Restore", "Checkpoint", "Restore", "Unlock"]


class Memory(ctypes.Structure):
    _fields_ = (
        ("version", c_uint),
        ("total", c_ulonglong),
        ("reserved", c_ulonglong),
        ("free", c_ulonglong),
        ("used", c_ulonglong),
    )


class ProcessInfo(ctypes.Structure):
    _fields_ = (
        ("pid", c_uint),
        ("usedGpuMemory", c_ulonglong),
        ("gpuInstanceId", c_uint),
        ("computeInstanceId", c_uint),
    )


class UtilizationSample(ctypes.Structure):
    _fields_ = (
        ("pid", c_uint),
        ("timeStamp", c_ulonglong),
        ("smUtil", c_uint),
        ("memUtil", c_uint),
        ("encUtil", c_uint),
        ("decUtil", c_uint),
    )


def fields(structure: ctypes.Structure) -> dict[str, int]:
    return {field[0]: getattr(structure, field[0]) for field in structure._fields_}


def report(about: str, function: str, code: int | None, value: object = None) -> None:
    """Prints one reply. Its value counts only where the call succeeded."""
    reply = {"about": about, "call": function, "code": code, "value": value if code == 0 else None}
    print(json.dumps(reply), flush=True)


def call(library: ctypes.CDLL, function: str, *args: object) -> int | None:
    """Gives the call's result, or None where this driver lacks the call."""
    return int(getattr(library, function)(*args)) if hasattr(library, function) else None


def ask_nvml(uuid: str) -> None:
    nvml = ctypes.CDLL("libnvidia-ml.so.1")
    report("driver", "nvmlInit_v2", call(nvml, "nvmlInit_v2"))
    version = ctypes.create_string_buffer(80)
    code = call(nvml, "nvmlSystemGetDriverVersion", version, len(version))
    report("driver", "nvmlSystemGetDriverVersion", code, version.value.decode())

    card = c_void_p()
    code = call(nvml, "nvmlDeviceGetHandleByUUID", uuid.encode(), byref(card))
    report("card", "nvmlDeviceGetHandleByUUID", code)
    if code != 0:
        return
    memory = Memory(version=2 << 24 | ctypes.sizeof(Memory))
    code = call(nvml, "nvmlDeviceGetMemoryInfo_v2", card, byref(memory))
    report("card", "nvmlDeviceGetMemoryInfo_v2", code, fields(memory))
    current, pending = c_uint(), c_uint()
    code = call(nvml, "nvmlDeviceGetMigMode", card, byref(current), byref(pending))
    report("card", "nvmlDeviceGetMigMode", code, current.value)

    for kind in ("Compute", "MPSCompute", "Graphics"):
        function = f"nvmlDeviceGet{kind}RunningProcesses_v3"
        processes, count = (ProcessInfo * MAX_PROCESSES)(), c_uint(MAX_PROCESSES)
        code = call(nvml, function, card, byref(count), processes)
        report("card", function, code, [fields(process) for process in processes[: count.value]])
    samples, count = (UtilizationSample * MAX_PROCESSES)(), c_uint(MAX_PROCESSES)
    code = call(nvml, "nvmlDeviceGetProcessUtilization", card, samples, byref(count), c_ulonglong(0))
    report("card", "nvmlDeviceGetProcessUtilization", code, [fields(sample) for sample in samples[: count.value]])


def ask_state(cuda: ctypes.CDLL, name: str, pid: int) -> None:
    state = c_int()
    code = call(cuda, "cuCheckpointProcessGetState", pid, byref(state))
    report(name, "cuCheckpointProcessGetState", code, state.value)


def ask_cuda(processes: dict[str, int]) -> None:
    cuda = ctypes.CDLL("libcuda.so.1")
    report("driver", "cuInit", call(cuda, "cuInit", 0))
    version = c_int()
    code = call(cuda, "cuDriverGetVersion", byref(version))
    report("driver", "cuDriverGetVersion", code, version.value)
    for name, pid in processes.items():
        ask_state(cuda, name, pid)
        for step in CHECKPOINT_STEPS:
            # Each call takes 64 bytes of zeros, and Lock's begin with its timeout.
            arguments = (c_uint * 16)(LOCK_TIMEOUT_MS if step == "Lock" else 0)
            function = f"cuCheckpointProcess{step}"
            report(name, function, call(cuda, function, pid, arguments))
            ask_state(cuda, name, pid)


def main() -> None:
    processes = {name: int(pid) for name, _, pid in (argument.partition("=") for argument in sys.argv[2:])}
    for name, pid in processes.items():
        report(name, "getpid", 0, pid)  # This says whose PIDs NVML lists.
    ask_nvml(sys.argv[1])
    ask_cuda(processes)


if __name__ == "__main__":
    main()
