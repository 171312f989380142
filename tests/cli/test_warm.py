from pathlib import Path

import numba
import pytest

import saltus as sl
from saltus.cli import commands, warm
from saltus.jit import cache, native
from saltus.kernels.ode import radau
from saltus.kernels.reseed import reseed

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")


@pytest.fixture
def one_kernel(tmp_path, monkeypatch):
    """An empty cache, and a catalogue that is quick to compile."""
    monkeypatch.setattr(cache, "folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(native, "_natives", {})
    monkeypatch.setattr(commands, "every_kernel", lambda: {reseed})


def test_the_catalogue_is_compiled_into_the_cache(saltus, one_kernel):
    status, out, _ = saltus("warm")
    assert (status, out) == (0, f"The kernels are in {cache.folder()}\n")
    assert native.is_cached(reseed)


def test_a_cache_that_cannot_be_written_is_refused(refused, one_kernel):
    cache.folder().touch()
    assert "Set SALTUS_CACHE_DIR" in refused("warm")


def test_a_full_disk_gives_status_1(saltus, one_kernel, monkeypatch):
    monkeypatch.setattr(cache, "write", lambda name, content: None)
    status, _, err = saltus("warm")
    assert status == 1 and "Is the disk full?" in err


def test_a_bad_model_is_refused(refused):
    assert "missing.net" in refused("warm gene.net missing.net")


def test_runs_of_a_warmed_model_need_no_other_kernel(saltus, monkeypatch):
    monkeypatch.setattr(native, "_natives", {})
    monkeypatch.setattr(warm, "warm_kernels", (warmed := set()).update)
    assert saltus("warm gene.net").status == 0
    warmed |= set(native._natives)
    assert radau.attempt not in warmed
    for paths in (None, 100):
        sl.solve(sl.load("gene.net"), (0, 600), paths=paths, workers=1)
    sl.Integrator(sl.load("gene.net")).copy(seed=1).advance(600)
    sl.Ensemble(sl.load("gene.net"), paths=100, workers=1).advance(600)
    assert warmed >= set(native._natives)


def test_a_model_with_equations_gets_the_implicit_method(saltus, monkeypatch):
    Path("decay.py").write_text(
        "import saltus as sl\nu = sl.variables(u=1.0)\nm = sl.Model(sl.ODE(u, -u * u))"
    )
    monkeypatch.setattr(warm, "warm_kernels", (asked := set()).update)
    assert saltus("warm decay.py").status == 0
    assert radau.attempt in asked


def test_progress_is_reported_while_kernels_compile(saltus, one_kernel, monkeypatch):
    monkeypatch.setattr(warm, "REPORT_SECONDS", 0.01)
    assert "saltus: 0 of 1 kernels are compiled\n" in saltus("warm").err
