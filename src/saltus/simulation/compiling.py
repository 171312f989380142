"""Compiling all the kernels that a run lacks at once, on as many cores as it may use."""

import os
from collections.abc import Callable, Iterable
from typing import TypeVar

from saltus.jit.deferral import Kernel, deferring
from saltus.simulation.memory import free_memory

Built = TypeVar("Built")


def cores() -> int:
    """Those that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def with_kernels(build: Callable[[], Built]) -> Built:
    """Call `build`, which binds kernels and runs none. If some had to be compiled, it is called again."""
    with deferring() as missing:
        built = build()
    if not missing:
        return built
    del built  # which may be large
    compile_together(missing)
    return build()


def compile_together(kernels: Iterable[Kernel]) -> None:
    """With a process for each core, as far as memory allows."""
    from saltus.jit.workers import WORKER_BYTES, compile_all  # which a warm start does without

    compile_all(kernels, int(min(cores(), free_memory() // WORKER_BYTES)) - 1)
