import numba
import pytest

from saltus.jit import cache
from saltus.jit.native import Native
from saltus.kernels.batch import run_paths
from saltus.kernels.lanes import run_lanes
from saltus.kernels.ssa.direct import DIRECT
from saltus.kernels.ssa.factored import FACTORED

HOT = {"direct": DIRECT.jump, "factored": FACTORED.jump}
HOT |= {"paths": run_paths, "lanes": run_lanes}


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
@pytest.mark.parametrize("name", HOT)
def test_hot_kernels_neither_count_references_nor_allocate(name, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "folder", lambda: tmp_path)  # cached code cannot be inspected
    code = Native(HOT[name]).compiled.inspect_llvm()
    assert HOT[name].__name__ in code
    assert "NRT_incref" not in code
    assert "NRT_MemInfo_alloc" not in code
