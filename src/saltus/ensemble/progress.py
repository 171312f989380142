"""The progress bar of a long run."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

PATIENCE = 1.0  # seconds before an automatic bar appears


@contextmanager
def progress_bar(progress: bool | str, fraction: Callable[[], float]) -> Iterator[Callable[[], None]]:
    """Yields a function to call now and then. "auto" shows a bar for a long run in a terminal or notebook."""
    if progress == "auto":
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        shown_from = time.monotonic() + PATIENCE if watched else float("inf")
    else:
        shown_from = 0 if progress else float("inf")
    bar: Progress | None = None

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


def _start_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), redirect_stdout=False)
    bar.add_task("Simulating", total=1)
    bar.start()
    return bar
