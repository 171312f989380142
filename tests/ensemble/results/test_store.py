import errno
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import interpolate

import saltus as sl
from saltus.ensemble import dispatch
from saltus.ensemble.results import store
from saltus.thinning import TotalRateBound

SIR = sl.parse("S + I -> 2 I, k=beta; I -> R, k=0.1", S=99, I=3, R=0, beta=3e-3)
PLAIN = {"paths": 10, "block_size": 4, "t_eval": [0, 5, 20]}
KINDS = {
    "paths": PLAIN,
    "record": PLAIN | {"record": {"jump_0": ["I"]}, "sweep": {"beta": [1e-3, 4e-3]}},
    "summary": PLAIN | {"summary": ("mean", "std", 0.9), "sweep": {"beta": [1e-3, 4e-3]}},
}
KILLED = """
import os, signal, sys
import numpy as np, xarray as xr
import saltus as sl
from saltus.ensemble.results import store

X = sl.species(X=xr.DataArray([5, 9], {"age": ["young", "old"]}))
burst = sl.random.poisson(2.0)
names = {"a", "b", "c"}
k = sl.external(lambda x: x + len(names), sl.parameters(k=1.0))
model = sl.Model(sl.Jump({X: X + burst}, rate=k), sl.Jump(X.roll(age=1) >> 0, k=0.3))
flush = store._flush

def flush_or_die(file):
    flush(file)
    if file.name == sys.argv[2]:
        os.kill(os.getpid(), signal.SIGKILL)

store._flush = flush_or_die
seed = int(sys.argv[3]) if sys.argv[3:] else None
print(sl.solve(model, (0, 5), paths=12, block_size=3, seed=seed, store=sys.argv[1], resume=True).seed)
"""


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def blocks_run(monkeypatch):
    numbers, run_block = [], dispatch.run_block

    def noting(study, block, *rest):
        numbers.append(block.number)
        return run_block(study, block, *rest)

    monkeypatch.setattr(dispatch, "run_block", noting)
    return numbers


@pytest.mark.parametrize("options", [*KINDS.values(), {}, {"paths": 2, "sweep": {"I": range(1, 8)}}])
def test_a_store_holds_what_memory_would(options, tmp_path, blocks_run):
    expected = sl.solve(SIR, (0, 20), seed=2**63 - 1, **options)
    stored = sl.solve(SIR, (0, 20), seed=2**63 - 1, store=tmp_path / "run.zarr", **options)
    assert not stored.S.variable._in_memory
    xr.testing.assert_equal(stored, expected)
    assert stored.attrs.items() >= (expected.attrs | {"store_format": 1, "complete": 1}).items()
    assert [(name, stored[name].dtype) for name in expected] == [(n, expected[n].dtype) for n in expected]
    stored.to_netcdf(tmp_path / "run.nc")
    if "record" in options:
        pd.testing.assert_frame_equal(sl.event_table(stored), sl.event_table(expected))
    blocks_run.clear()
    xr.testing.assert_identical(sl.solve(SIR, (0, 20), store=tmp_path / "run.zarr", **options), stored)
    assert not blocks_run


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_run_resumes_to_the_same_bytes_in_another_process(tmp_path):
    def run(*arguments):
        return subprocess.run([sys.executable, "-c", KILLED, *map(str, arguments)], capture_output=True)

    assert run(tmp_path / "killed.zarr", "2.0.0").returncode == -signal.SIGKILL
    unfinished = xr.open_zarr(tmp_path / "killed.zarr")
    assert not unfinished.complete and unfinished.t_end.count() == 6
    resumed = run(tmp_path / "killed.zarr", "never")
    assert int(resumed.stdout or -1) == unfinished.seed, resumed.stderr
    assert run(tmp_path / "whole.zarr", "never", unfinished.seed).returncode == 0
    assert contents(tmp_path / "killed.zarr") == contents(tmp_path / "whole.zarr")


@pytest.mark.parametrize("kind", KINDS)
def test_a_disk_that_keeps_filling_loses_no_finished_block(kind, tmp_path, monkeypatch, blocks_run):
    options = KINDS[kind] | {"seed": 1, "workers": 1}
    monkeypatch.setattr(store, "CHECKPOINT_SHARE", np.inf)
    sl.solve(SIR, (0, 20), store=tmp_path / "whole.zarr", **options)
    count, flush = len(blocks_run), store._flush
    blocks_run.clear()

    def flush_until_full(file):
        is_new_block = blocks_run and blocks_run.count(blocks_run[-1]) == 1
        if is_new_block or (file.name == ".zmetadata" and blocks_run and failures == count):
            file.write_bytes(b"")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        flush(file)

    monkeypatch.setattr(store, "_flush", flush_until_full)
    for failures in range(count + 1):  # noqa: B007
        with pytest.raises(sl.SimulationError, match=r"No space left.*same call again"):
            sl.solve(SIR, (0, 20), store=tmp_path / "full.zarr", **options)
    failures = None
    sl.solve(SIR, (0, 20), store=tmp_path / "full.zarr", **options)
    assert blocks_run == np.repeat(range(count), 2).tolist()
    assert contents(tmp_path / "full.zarr") == contents(tmp_path / "whole.zarr")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("looser", [{"max_jumps": None}, {"on_error": "mark"}], ids=str)
def test_a_failed_run_goes_on_under_looser_limits(kind, looser, tmp_path, blocks_run):
    options = KINDS[kind] | {"seed": 1, "workers": 1, "sweep": {"beta": [1e-4, 1e-2]}, "max_jumps": 50}
    sl.solve(SIR, (0, 20), store=tmp_path / "whole.zarr", **options | looser)
    with pytest.raises(sl.SimulationError, match="max_jumps=50"):
        sl.solve(SIR, (0, 20), store=tmp_path / "failed.zarr", **options)
    blocks_run.clear()
    sl.solve(SIR, (0, 20), store=tmp_path / "failed.zarr", **options | looser)
    assert blocks_run == [3, 4, 5]
    assert contents(tmp_path / "failed.zarr") == contents(tmp_path / "whole.zarr")


@pytest.mark.parametrize(
    ("made", "asked"),
    [
        ({"max_jumps": 500}, {"max_jumps": 20}),
        ({"max_jumps": 20, "on_error": "mark"}, {"max_jumps": 500, "on_error": "mark"}),
        ({"max_jumps": 20, "on_error": "mark"}, {"max_jumps": 20}),
    ],
)
def test_limits_under_which_other_paths_would_fail_are_refused(made, asked, tmp_path):
    options = PLAIN | {"seed": 1, "store": tmp_path / "run.zarr"}
    sl.solve(SIR, (0, 20), **options | made)
    before = contents(tmp_path)
    with pytest.raises(sl.ModelError, match=f"made with max_jumps={made['max_jumps']} and on_error="):
        sl.solve(SIR, (0, 20), **options | asked)
    assert contents(tmp_path) == before


def test_a_store_of_another_run_is_refused_and_left_alone(tmp_path):
    options = PLAIN | {"seed": 1, "store": tmp_path / "run.zarr"}
    sl.solve(SIR, (0, 20), **options)
    before = contents(tmp_path)
    for model, change, word in [
        (SIR, {"seed": 2}, r"seed \(1, not 2\)"),
        (SIR.with_values(beta=np.nextafter(3e-3, 1)), {}, "other values"),
        (SIR.with_rules(sl.Event(at=[1.0], effect={SIR["S"]: 0})), {}, "model"),
        (SIR, {"sweep": {"beta": [3e-3]}}, "sweep"),
        (SIR.with_values(I=4), {"resume": True}, "other values"),
        (SIR, {"method": "nrm"}, "settings"),
        (SIR, {"paths": 11}, "settings"),
        (SIR, {"t_eval": [0, 6, 20]}, "settings"),
        (SIR, {"save": {"S": "I", "I": "S", "R": "R"}}, "settings"),
        (SIR, {"summary": "mean"}, "settings"),
    ]:
        with pytest.raises(sl.ModelError, match=f"made with another.*{word}"):
            sl.solve(model, (0, 20), **options | change)
    assert contents(tmp_path) == before


def test_anything_else_in_the_way_is_refused_and_left_alone(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "file").write_text("notes")
    xr.Dataset({"a": 1}).to_zarr(tmp_path / "theirs", zarr_format=2)
    before = contents(tmp_path)
    for name in ("empty", "file", "theirs"):
        with pytest.raises(sl.ModelError, match="not a store that saltus made"):
            sl.solve(SIR, (0, 1), store=tmp_path / name)
    for place, message in [(tmp_path / "no" / "run.zarr", "Cannot create"), (True, "local folder")]:
        with pytest.raises(sl.ModelError, match=message):
            sl.solve(SIR, (0, 1), store=place)
    assert contents(tmp_path) == before


def test_a_failing_path_leaves_the_blocks_before_it(tmp_path):
    with pytest.raises(sl.SimulationError, match=r"beta\[1\]") as caught:
        sl.solve(SIR, (0, 20), sweep={"beta": [1e-3, -1]}, store=tmp_path / "run.zarr", **PLAIN)
    assert caught.value.result.t_end.count("path").values.tolist() == [10, 0]


def test_a_missing_zarr_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "zarr", None)
    with pytest.raises(sl.ModelError, match=r'pip install "\.\[zarr\]"'):
        sl.solve(SIR, (0, 1), store=tmp_path / "run.zarr")


def test_a_store_that_lost_a_chunk_is_refused(tmp_path):
    sl.solve(SIR, (0, 20), **PLAIN, store=tmp_path / "run")
    (tmp_path / "run" / "I" / "1.0").unlink()
    with pytest.raises(sl.ModelError, match="lost a part of 'I'"):
        sl.solve(SIR, (0, 20), **PLAIN, store=tmp_path / "run")


def test_paired_and_independent_points_are_not_mixed(tmp_path):
    options = PLAIN | {"seed": 1, "store": tmp_path / "run.zarr", "sweep": {"beta": [1e-3, 4e-3]}}
    sl.solve(SIR, (0, 20), **options)
    for change, word in [({"paired": True}, "paired"), ({"seed": 2}, "seed")]:
        with pytest.raises(sl.ModelError, match=f"made with another[^,]*{word}"):
            sl.solve(SIR, (0, 20), **options | change)


def calling_python():
    def rate(_):
        return 1.0

    I, spline = SIR["I"], interpolate.CubicSpline([0, 100], [1, 2])
    return {
        "rate": (SIR.with_rules(sl.Jump(0 >> I, rate=sl.external(rate, I))), {}),
        "spline": (SIR.with_rules(sl.Jump(0 >> I, rate=sl.external(spline, I))), {}),
        "value": (sl.Model(sl.Jump(0 >> I, k=sl.parameters(k=sl.external(rate, 0.0)))), {}),
        "save": (SIR, {"save": {"y": sl.external(rate, I)}}),
        "record": (SIR, {"record": {"jump_0": [sl.external(rate, I)]}}),
        "callback": (SIR, {"callbacks": sl.Callback(rate, every=5)}),
        "bound": (SIR, {"method": sl.methods.Thinning(lambda t, state, limit: TotalRateBound(30, limit))}),
    }


@pytest.mark.parametrize("where", calling_python())
def test_a_run_that_calls_python_uses_a_store_only_if_vouched_for(where, tmp_path, blocks_run):
    model, options = calling_python()[where]
    options |= PLAIN | {"store": tmp_path / "run.zarr"}
    made = sl.solve(model, (0, 20), **options)
    before = contents(tmp_path)
    blocks_run.clear()
    with pytest.raises(sl.ModelError, match=r"calls your Python.*resume=True"):
        sl.solve(model, (0, 20), **options)
    xr.testing.assert_identical(sl.solve(model, (0, 20), resume=True, **options), made)
    assert contents(tmp_path) == before and not blocks_run
