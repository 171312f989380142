"""What a waiting user sees."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from numba.core import event

PATIENCE = 1.0  # seconds before an automatic bar appears


class _FirstUse(event.Listener):
    """Says so, once, when a kernel is not in the cache."""

    said = False

    def on_start(self, started: Any) -> None:
        if not _FirstUse.said and started.data["module"].startswith("saltus.kernels.ssa"):
            _FirstUse.said = True
            print("saltus: compiling its kernels, once for this installation...", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


def compile_notice(progress: Any) -> Any:
    return event.install_listener("numba:run_pass", _FirstUse()) if progress else nullcontext()


@contextmanager
def progress_bar(progress: Any, fraction: Callable[[], float]) -> Iterator[Callable[[], None]]:
    """Yields a function to call now and then. "auto" shows a bar for a long run in a terminal or notebook."""
    if progress == "auto":
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        shown_from = time.monotonic() + PATIENCE if watched else float("inf")
    else:
        shown_from = 0 if progress else float("inf")
    bar: Any = None

    def tick() -> None:
        nonlocal bar
        if time.monotonic() >= shown_from:
            bar = bar or _start_bar()
            bar.update(bar.task_ids[0], completed=fraction())

    try:
        yield tick
        tick()
    finally:
        if bar is not None:
            bar.stop()


def _start_bar() -> Any:
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), redirect_stdout=False)
    bar.add_task("Simulating", total=1)
    bar.start()
    return bar
