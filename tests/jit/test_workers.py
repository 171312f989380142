import io
import os
import subprocess
import sys
import time

import numba
import psutil
import pytest

from saltus.jit import cache, native, workers
from saltus.jit.native import is_cached
from saltus.kernels.reseed import reseed
from saltus.numerics.random.distributions import DISTRIBUTIONS

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")

# A function of a module, and two closures.
KERNELS = [reseed, DISTRIBUTIONS["uniform"].entry, DISTRIBUTIONS["normal"].entry]


@pytest.fixture(autouse=True)
def _cold(tmp_path, monkeypatch):
    """Nothing is compiled yet, and any amount of work is worth a worker. None may be left."""
    folder, before = tmp_path / cache.folder().name, psutil.Process().children()
    monkeypatch.setattr(cache, "folder", lambda: folder)
    monkeypatch.setattr(native, "_natives", {})
    monkeypatch.setattr(workers, "WORTH_A_WORKER", 1)
    yield
    assert set(psutil.Process().children()) <= set(before)


@pytest.fixture
def started(monkeypatch):
    """The processes that have been started."""
    processes, start = [], subprocess.Popen

    def noted(*arguments, **options):
        processes.append(start(*arguments, **options))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", noted)
    return processes


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_worker_compiles_the_rest_while_the_caller_is_busy(monkeypatch):
    def slow_bind(kernel):
        wait_until(lambda: sum(map(is_cached, KERNELS)) >= len(KERNELS) - 1)
        native.bind(kernel)

    monkeypatch.setattr(workers, "bind", slow_bind)
    workers.compile_all(KERNELS, 1)
    assert sorted(native.bind(kernel).compiled.cache_hits for kernel in KERNELS) == [0, 1, 1]


def test_ctrl_c_ends_the_workers(monkeypatch, started):
    def interrupted(kernel):
        raise KeyboardInterrupt

    monkeypatch.setattr(workers, "bind", interrupted)
    with pytest.raises(KeyboardInterrupt):
        workers.compile_all(KERNELS, 8)
    assert len(started) == len(KERNELS) - 1 and all(each.returncode for each in started)


def test_a_worker_ends_with_its_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO(native.name_of(reseed) + "\n"))
    workers.serve()
    assert is_cached(reseed)


def test_the_kernel_of_a_worker_that_dies_is_compiled_by_the_caller(monkeypatch, started):
    def slow_bind(kernel):
        wait_until(lambda: started[0].poll() is not None)
        bound.add(kernel)

    bound = set()
    monkeypatch.setattr(workers, "_SERVE", f"print({cache.folder().name!r}); input(); raise SystemExit(9)")
    monkeypatch.setattr(workers, "bind", slow_bind)
    workers.compile_all(KERNELS, 1)
    assert started[0].returncode == 9 and bound == set(KERNELS)


@pytest.mark.parametrize("obstacle", ["one core", "unwritable", "frozen", "no interpreter", "taken"])
def test_the_caller_compiles_alone_where_workers_cannot_help(obstacle, tmp_path, monkeypatch, started):
    bound = set()
    monkeypatch.setattr(workers, "bind", bound.add)
    if obstacle == "unwritable":
        cache.folder().touch()  # not even root can make a folder of it
    elif obstacle == "frozen":
        monkeypatch.setattr(sys, "frozen", True, raising=False)
    elif obstacle == "no interpreter":
        monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    elif obstacle == "taken":
        fcntl = pytest.importorskip("fcntl")
        cache.folder().mkdir()
        fcntl.flock(held := os.open(cache.folder(), os.O_RDONLY), fcntl.LOCK_EX)
    workers.compile_all(KERNELS, 0 if obstacle == "one core" else 2)
    if obstacle == "taken":
        os.close(held)
    assert not started and bound == set(KERNELS)
