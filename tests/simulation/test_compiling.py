import ast
import importlib
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import saltus as sl
from saltus.codegen.tracer import entry
from saltus.expr.primitives import PRIMITIVES
from saltus.jit import cache, native, workers
from saltus.jit.native import bind
from saltus.jit.structs import address_of
from saltus.kernels.reseed import reseed
from saltus.numerics.arithmetic import balls, intervals
from saltus.simulation import compiling
from saltus.simulation.catalogue import every_kernel

compiled = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")

UNGUARDED = """
from concurrent.futures import ThreadPoolExecutor
import saltus as sl
from saltus.simulation import compiling

print("started")
compiling.cores = lambda: 2
model = sl.parse("0 -> X, k=5; X -> 0, k=1")
with ThreadPoolExecutor() as pool:
    runs = [pool.submit(sl.solve, model, (0, 5), paths=8, seed=1, workers=1) for _ in range(2)]
    runs.append(pool.submit(sl.Integrator, model))
    first, second, _ = (run.result() for run in runs)
assert first.equals(second)
print(first.X.values.tolist())
"""


@compiled
def test_threads_of_an_unguarded_script_get_the_same_paths_from_an_empty_cache(tmp_path):
    (script := tmp_path / "script.py").write_text(UNGUARDED)
    environment = os.environ | {"SALTUS_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, script], env=environment, capture_output=True, text=True, timeout=300
    )
    expected = sl.solve(sl.parse("0 -> X, k=5; X -> 0, k=1"), (0, 5), paths=8, seed=1).X.values.tolist()
    assert done.stdout.splitlines() == ["started", str(expected)], done.stderr


@compiled
def test_a_kernel_that_was_kept_from_an_interrupted_build_is_still_compiled(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "folder", lambda: tmp_path)
    monkeypatch.setattr(native, "_natives", {})
    kept, seen = [], []

    def interrupted():
        kept.append(bind(reseed))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compiling.with_kernels(interrupted)
    for _ in range(2):
        compiling.with_kernels(lambda: seen.append(address_of(kept[0])))
    assert seen == [0, bind(reseed).address, bind(reseed).address]


@pytest.mark.parametrize(("cores", "room", "expected"), [(1, 9, 0), (4, 9, 3), (4, 2.5, 1)])
def test_workers_are_limited_by_affinity_and_memory(cores, room, expected, monkeypatch):
    asked = []
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(cores), raising=False)
    monkeypatch.setattr(compiling, "free_memory", lambda: room * workers.WORKER_BYTES)
    monkeypatch.setattr(workers, "compile_all", lambda kernels, most: asked.append(most))
    compiling.compile_together([reseed])
    assert asked == [expected]


def bound_by_name():
    """The functions that saltus's source names in a call of `bind`, or of the tracer's `call`."""
    package = Path(sl.__file__).parent
    for file in package.rglob("*.py"):
        if (
            not re.search(r"\b(bind|call)\(", source := file.read_text(encoding="utf-8"))
            or "gpu" in file.parts
        ):
            continue
        parts = file.relative_to(package.parent).with_suffix("").parts
        scope = vars(importlib.import_module(".".join(parts)))
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Call) and scope.get(getattr(node.func, "id", "")) in (bind, entry.call):
                given = node.args[0]
                for choice in (given.body, given.orelse) if isinstance(given, ast.IfExp) else (given,):
                    name, *attribute = ast.unparse(choice).split(".")
                    if name in scope and "(" not in "".join(attribute):
                        yield eval(ast.unparse(choice), scope)


def test_the_catalogue_has_every_kernel_that_is_bound():
    found = set(bound_by_name())
    assert len(found) > 30
    assert not {native.name_of(kernel) for kernel in found - every_kernel()}


@pytest.mark.parametrize("arithmetic", [intervals, balls])
def test_the_catalogue_has_every_primitive_that_cannot_be_traced(arithmetic):
    functions = (getattr(arithmetic, op) for op in (*PRIMITIVES, "interp_linear", "interp_previous"))
    untraced = {function for function in functions if entry._size(function) == math.inf}
    assert untraced and untraced <= every_kernel()


def test_a_worker_can_find_every_kernel_by_its_name():
    assert all(native.named(native.name_of(kernel)) is kernel for kernel in every_kernel())


def test_a_worker_finds_every_kernel_without_importing_the_public_interface():
    finding = "from saltus.jit import workers; workers.bind = lambda kernel: None; serve()"
    script = workers._SERVE.replace("\nserve()", f"\n{finding}") + "assert 'xarray' not in sys.modules"
    names = "".join(f"{native.name_of(kernel)}\n" for kernel in every_kernel())
    done = subprocess.run([sys.executable, "-c", script], input=names, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
