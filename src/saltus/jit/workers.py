"""Compiling entry points side by side, in worker processes that fill the cache.

Threads would not do, since Numba compiles under one lock. A worker is a new interpreter that imports only
the kernels: forking is unsafe beside threads, and `multiprocessing` would run the user's script again. It
reads names from a pipe, and ends when that closes, so it does not outlive even a parent that was killed.

Nothing depends on a worker. The calling process compiles whatever is still missing at the end.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

from numba.core.registry import cpu_target

from saltus.jit import cache
from saltus.jit.backlog import Backlog
from saltus.jit.deferral import Kernel
from saltus.jit.native import bind, is_cached, name_of, named

WORKER_BYTES = 400 * 2**20  # a worker's memory at its peak, with some to spare
WORTH_A_WORKER = 9_000  # bytes of bytecode, which take about as long to compile as a worker takes to start
# A worker does not run the package's `__init__`, which would take as long as all that the worker does import.
_SERVE = """
import sys
from importlib.util import find_spec, module_from_spec
sys.modules["saltus"] = module_from_spec(find_spec("saltus"))
from saltus.jit.workers import serve
serve()
"""


def compile_all(kernels: Iterable[Kernel], most_workers: int) -> None:
    """Bind these entry points, with up to so many workers beside this process."""
    missing = [kernel for kernel in kernels if not is_cached(kernel)]
    queue = Backlog(missing)
    count = min(most_workers, len(missing) - 1, queue.size // WORTH_A_WORKER)
    with ExitStack() as stack:
        workers = []
        if count > 0 and _can_start() and cache.is_writable() and stack.enter_context(_sole_employer()):
            with suppress(OSError, RuntimeError):  # the system allows no more processes or threads
                for _ in range(count):
                    workers.append(stack.enter_context(_worker(queue)))
        for kernel in queue.taken():
            bind(kernel)
        for busy in workers:
            with busy:
                pass
    for kernel in missing:
        bind(kernel)


def serve() -> None:
    """A worker's life. It writes its cache folder when it is ready, and then a line for each kernel."""
    cpu_target.target_context.refresh()  # which imports the compiler
    import_kernels()
    print(cache.folder().name, flush=True)
    for line in sys.stdin:
        bind(named(line.strip()))
        print(flush=True)


def import_kernels() -> None:
    """An entry point that is a closure has no name until the module that makes it has been imported."""
    for package in cache.COMPILED:
        for module in walk_packages([str(cache.PACKAGE / package)], f"saltus.{package}."):
            import_module(module.name)


@contextmanager
def _worker(queue: Backlog) -> Iterator[threading.Lock]:
    """Start a process that takes kernels from the queue. The lock is held for as long as it has one."""
    variables = {
        "PYTHONPATH": os.pathsep.join(os.path.abspath(each) for each in sys.path),
        "SALTUS_CACHE_DIR": str(cache.folder().parent),
        "OPENBLAS_NUM_THREADS": "1",
    }
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", _SERVE],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | variables,
        bufsize=0,
    )
    with process:
        busy = threading.Lock()
        feeder = threading.Thread(target=_feed, args=(process, queue, busy), daemon=True)
        try:
            feeder.start()
            yield busy
        finally:
            process.kill()
            process.wait()


def _feed(process: "subprocess.Popen[bytes]", queue: Backlog, busy: threading.Lock) -> None:
    assert process.stdin and process.stdout
    with suppress(OSError, ValueError):  # the worker has ended, or its pipes have been closed
        if process.stdout.readline().strip() != cache.folder().name.encode():
            return
        with busy:
            for kernel in queue.taken():
                process.stdin.write(f"{name_of(kernel)}\n".encode())
                if not process.stdout.readline():
                    return


def _can_start() -> bool:
    """Where Python is frozen into a program or embedded in one, `sys.executable` is that program."""
    return not getattr(sys, "frozen", False) and Path(sys.executable or "").name.lower().startswith("python")


@contextmanager
def _sole_employer() -> Iterator[bool]:
    """Whether no other process has workers on this cache. Many that start together already fill the cores."""
    if sys.platform == "win32":
        yield True
        return
    import fcntl

    with ExitStack() as stack:
        is_taken = False
        try:
            folder = os.open(cache.folder(), os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:  # some file systems have no locks
            is_taken = isinstance(error, BlockingIOError)
        yield not is_taken
