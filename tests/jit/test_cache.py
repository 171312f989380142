import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import saltus
from saltus.jit import cache

PROCESS = """
import json
import saltus as sl
from numba.core import event

with event.install_recorder("numba:run_pass") as passes:
    {work}
print(json.dumps({{"compiled": bool(passes.buffer), "value": value, "file": sl.__file__}}))
"""
EVERY_KIND_OF_PART = """
    X = sl.species(X=5)
    burst = sl.Jump({X: X + sl.random.poisson(2)}, rate=1 + sl.t)
    model = sl.Model(burst, sl.Jump(X >> 0, rate=X**1.5), sl.Event(at=[1], effect={X: 0}))
    lanes = sl.parse("0 -> X, k=5; X -> 0, k=1")
    value = [sl.solve(m, (0, 5), paths=8, seed=1, workers=1).X.values.tolist() for m in (model, lanes)]
    value += [sl.solve(lanes, (0, 5), seed=1, method=name).X.values.tolist() for name in ("rssa", "rssa_cr")]
"""
# A whole solve takes seconds to compile. One kernel and one generated function use the cache in the same way.
SMALL_PARTS = """
    from saltus.codegen.tracer import compiled
    from saltus.jit import native
    from saltus.numerics import random
    native.bind(random.distributions.DISTRIBUTIONS["exponential"].entry)
    def twice(x: float) -> float: return 2 * x
    value = compiled(twice)(21.0)
"""
NAMES = """
    from saltus.jit import native
    from saltus.simulation.catalogue import every_kernel
    value = sorted(map(native._file_name, every_kernel()))
"""


def process(work, **variables):
    environment = os.environ | {"NUMBA_DISABLE_JIT": "0"} | {name: str(v) for name, v in variables.items()}
    command = [sys.executable, "-c", PROCESS.format(work=work)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_second_process_compiles_nothing():
    first, second = (process(EVERY_KIND_OF_PART, PYTHONHASHSEED=seed) for seed in (1, 2))
    assert second == first | {"compiled": False}


def test_kernels_keep_their_names_once_python_has_bytecode_and_in_another_folder(tmp_path):
    shutil.copytree(
        Path(saltus.__file__).parent, tmp_path / "saltus", ignore=shutil.ignore_patterns("__pycache__")
    )
    moved = {"PYTHONPATH": tmp_path, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": ""}
    here, from_source, from_bytecode = (process(NAMES, **each)["value"] for each in ({}, moved, moved))
    assert list(tmp_path.rglob("*.pyc"))
    assert here == from_source == from_bytecode
    assert len(set(here)) == len(here)


def test_cold_processes_can_fill_the_cache_at_once(tmp_path):
    with ThreadPoolExecutor() as pool:
        cold = list(pool.map(lambda _: process(SMALL_PARTS, SALTUS_CACHE_DIR=tmp_path), range(3)))
    warm = process(SMALL_PARTS, SALTUS_CACHE_DIR=tmp_path)
    assert any(run["compiled"] for run in cold) and not warm["compiled"]
    assert {run["value"] for run in [*cold, warm]} == {42}


def test_an_unwritable_cache_is_done_without(tmp_path):
    (tmp_path / "file").touch()  # not even root can make a folder inside it
    assert process(SMALL_PARTS, SALTUS_CACHE_DIR=tmp_path / "file" / "cache", TMPDIR=tmp_path)["value"] == 42
    assert os.listdir(tmp_path) == ["file"]


def test_a_read_only_installation_is_cached_elsewhere(tmp_path):
    site, folder = tmp_path / "site", tmp_path / "cache"
    shutil.copytree(
        Path(saltus.__file__).parent, site / "saltus", ignore=shutil.ignore_patterns("__pycache__")
    )
    installed = set(site.rglob("*"))
    for path in installed:
        path.chmod(0o555)
    run = process(SMALL_PARTS, SALTUS_CACHE_DIR=folder, PYTHONPATH=site, PYTHONDONTWRITEBYTECODE=1)
    assert run["value"] == 42 and Path(run["file"]) in installed
    assert set(site.rglob("*")) == installed  # root could have written in spite of the permissions
    assert len(list(folder.rglob("*-*.*"))) == 2


def test_damaged_code_is_compiled_again(tmp_path):
    process(SMALL_PARTS, SALTUS_CACHE_DIR=tmp_path)
    zeroed, truncated = sorted(tmp_path.rglob("*-*.*"))
    code = bytearray(zeroed.read_bytes())
    code[200:1200] = bytes(1000)
    zeroed.write_bytes(code)
    truncated.write_bytes(truncated.read_bytes()[:500])
    runs = [process(SMALL_PARTS, SALTUS_CACHE_DIR=tmp_path) for _ in range(2)]
    assert [(run["value"], run["compiled"]) for run in runs] == [(42, True), (42, False)]


def test_each_kind_of_cpu_has_a_folder():
    work = "from saltus.jit import cache; value = str(cache.folder())"
    assert process(work, NUMBA_CPU_NAME="generic")["value"] != str(cache.folder())


def test_only_what_was_written_under_a_name_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "folder", lambda: tmp_path)
    cache.write("a", b"code")
    whole = (tmp_path / "a").read_bytes()
    assert cache.read("a") == b"code" and cache.read("missing") is None
    (tmp_path / "b").write_bytes(whole)
    assert cache.read("b") is None
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + b"\0" + whole[at + 1 :]):
            (tmp_path / "a").write_bytes(damaged)
            assert cache.read("a") is None


@pytest.mark.skipif(os.name != "posix", reason="needs permission bits")
def test_the_umask_decides_who_shares_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "folder", lambda: tmp_path / "new")
    umask = os.umask(0o002)
    try:
        cache.write("a", b"code")
    finally:
        os.umask(umask)
    assert [path.stat().st_mode & 0o777 for path in sorted(tmp_path.rglob("*"))] == [0o775, 0o664]


@pytest.mark.parametrize("file", ["jit/a.py", "numerics/random/a.py", "kernels/ode/a.py"])
def test_an_edit_to_compiled_source_changes_the_folder(file, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "PACKAGE", tmp_path)
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("STEP = 1")
    before = cache.folder.__wrapped__()
    (tmp_path / file).write_text("STEP = 2")
    assert cache.folder.__wrapped__() != before
