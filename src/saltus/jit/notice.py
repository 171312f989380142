"""Telling a waiting user that the kernels are being compiled."""

import sys
from contextlib import AbstractContextManager

from numba.core import event


class _FirstUse(event.Listener):
    """Prints a line the first time that a kernel is missing from the cache."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not _FirstUse.said and started.data["module"].startswith("saltus.kernels"):
            _FirstUse.said = True
            print("saltus: compiling its kernels, once for this installation...", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


def compile_notice() -> AbstractContextManager[None]:
    return event.install_listener("numba:run_pass", _FirstUse())
