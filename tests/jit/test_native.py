import re

import numba
import numpy as np
import pytest
from numba.core import event

from saltus.jit import cache, native
from saltus.jit.native import Native, inline, outline
from saltus.jit.structs import Reals
from saltus.kernels.batch import run_paths
from saltus.kernels.lanes import run_lanes
from saltus.kernels.ssa.direct import DIRECT
from saltus.kernels.ssa.factored import FACTORED

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")

HOT = {"direct": DIRECT.jump, "factored": FACTORED.jump}
HOT |= {"paths": run_paths, "lanes": run_lanes}


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    """Cached code cannot be inspected."""
    monkeypatch.setattr(cache, "folder", lambda: tmp_path)


def memory_management(function):
    """The functions by which a kernel's machine code counts references, allocates or frees."""
    code = Native(function).compiled.inspect_llvm()
    assert function.__name__ in code
    return set(re.findall(r"@NRT_(incref|decref|MemInfo_alloc|MemInfo_call_dtor)", code))


def allocating(x: Reals, size: int) -> float:
    scratch = np.empty(size)
    for at in range(size):
        scratch[at] = x[at]
    return scratch[size // 2]


@pytest.mark.parametrize("name", HOT)
def test_hot_kernels_neither_count_references_nor_allocate(name):
    assert not memory_management(HOT[name])


def test_a_kernel_that_allocates_would_be_noticed(monkeypatch):
    monkeypatch.setitem(native._OPTIONS, "_nrt", True)
    assert "MemInfo_alloc" in memory_management(allocating)


def test_what_an_inline_function_calls_is_compiled_once_and_not_copied_by_force():
    @outline
    def callee(x: float) -> float:
        return 2 * x

    @inline
    def between(x: float) -> float:
        return callee(x) + 1

    def entry(x: float) -> float:
        return callee(x) * between(x)

    with event.install_recorder("numba:run_pass") as passes:
        assert Native(entry)(3.0) == 42
    started = [each.data for _, each in passes.buffer if each.is_start]
    (lowered,) = (each for each in started if re.fullmatch(r"native_lowering \[.*callee\]", each["name"]))
    assert "'forceinline': False" in str(lowered["flags"])


@pytest.mark.parametrize("mark", [None, inline, outline])
def test_a_kernel_that_allocates_is_refused_by_the_compiler(mark):
    def listing(size: int) -> int:
        return len([size] * size)

    def caller(size: int) -> int:
        return listing(size)

    if mark:
        mark(listing)
    with pytest.raises(numba.NumbaError, match="NRT required"):
        Native(caller if mark else listing)
