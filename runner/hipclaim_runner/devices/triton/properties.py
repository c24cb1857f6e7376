"""What Triton and PyTorch are told of the GPU. It agrees with the emulator's own HIP runtime."""

import os

from hipclaim.engine.device import Target

THREADS_PER_UNIT = 2048
REGISTERS_PER_UNIT = 65536


def compute_units() -> int:
    """Few, so that a persistent kernel's loop turns more than once on small tensors."""
    return int(os.environ.get("HIPCLAIM_COMPUTE_UNITS") or 8)


def capability(target: Target) -> tuple[int, int]:
    """As ROCm derives it from the name: (9, 4) for gfx942."""
    return int(target.arch[3:-2]), int(target.arch[-2], 16)


def for_triton(target: Target) -> dict[str, object]:
    return {
        "arch": target.arch,
        "warpSize": target.wave_size,
        "max_shared_mem": target.max_shared_bytes,
        "max_num_regs": REGISTERS_PER_UNIT,
        "max_threads_per_sm": THREADS_PER_UNIT,
        "multiprocessor_count": compute_units(),
        "cooperativeLaunch": False,
        # Models of speed divide by these.
        "sm_clock_rate": 1_000_000,
        "mem_clock_rate": 1_000_000,
        "mem_bus_width": 1024,
    }


def for_torch(target: Target, memory_bytes: int) -> dict[str, object]:
    major, minor = capability(target)
    return {
        "name": f"AMD {target.arch}",
        "gcnArchName": target.arch,
        "major": major,
        "minor": minor,
        "warp_size": target.wave_size,
        "total_memory": memory_bytes,
        "multi_processor_count": compute_units(),
        "max_threads_per_multi_processor": THREADS_PER_UNIT,
        "max_threads_per_block": target.max_block_threads,
        "regs_per_multiprocessor": REGISTERS_PER_UNIT,
        "shared_memory_per_block": target.max_shared_bytes,
        "shared_memory_per_block_optin": target.max_shared_bytes,
        "shared_memory_per_multiprocessor": target.max_shared_bytes,
        "L2_cache_size": 4 << 20,
        "is_integrated": 0,
        "is_multi_gpu_board": 0,
    }
