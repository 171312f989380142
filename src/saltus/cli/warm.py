"""Filling the cache ahead of any run."""

from saltus.cli.outputs import OutputError
from saltus.ensemble.solve import solve
from saltus.errors import ModelError
from saltus.jit import cache
from saltus.jit.deferral import Kernel
from saltus.jit.native import is_cached, is_compiling
from saltus.kernels.lanes import LANES
from saltus.lowering.lower import lower
from saltus.lowering.program import Request
from saltus.model.model import Model
from saltus.simulation.catalogue import on_demand
from saltus.simulation.compiling import compile_together

INSTANT = 0, 1e-9  # a span in which a run does little but start


def check_cache() -> None:
    if not is_compiling():
        raise ModelError("NUMBA_DISABLE_JIT is set, so nothing can be compiled. Unset it.")
    if not cache.is_writable():
        raise ModelError(f"Cannot write to {cache.folder()}. Set SALTUS_CACHE_DIR to another folder.")


def warm_kernels(kernels: set[Kernel]) -> None:
    compile_together(kernels)
    if not all(map(is_cached, kernels)):
        raise OutputError(f"Not every kernel could be written to {cache.folder()}. Is the disk full?")


def warm_model(model: Model) -> None:
    """Compile what one path and an ensemble would, with the default options."""
    for paths in (None, LANES):
        solve(
            model,
            INSTANT,
            t_eval=INSTANT,
            paths=paths,
            max_jumps=0,
            on_error="mark",
            workers=1,
            progress=False,
        )
    warm_kernels(on_demand(lower(model, Request())))
