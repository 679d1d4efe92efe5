"""Get the most from the machine that a run is on."""

import ctypes
import platform

import llvmlite.binding
import torch


def keep_freed_memory() -> None:
    """glibc hands each step's tensors back to the system, and the next step faults them in."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mallopt = -1, -3, ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**28)
        mallopt(mmap_threshold, 2**25)


def has_bf16(cuda: bool) -> bool:
    if cuda:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = llvmlite.binding.get_host_cpu_features()
    return bool(features.get("avx512bf16") or features.get("amx-bf16"))
