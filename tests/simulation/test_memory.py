import numpy as np
import pytest

import saltus as sl
from saltus.simulation import buffers, memory

A = sl.species(A=0)
h, x = sl.variables(h=1.0, x=0.0)
MB = 2**20


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """Lays out a mock of the kernel's files, and gives the free memory."""
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)

    def free(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return memory.free_memory()

    return free


def test_version_2_counts_the_tightest_ancestor_and_not_its_page_cache(cgroups):
    files = {
        "membership": "0::/slurm/job/step",
        "slurm/job/step/memory.max": "max",
        "slurm/job/step/memory.current": 5 * MB,
        "slurm/job/memory.max": 90 * MB,
        "slurm/job/memory.current": 80 * MB,
        "slurm/job/memory.stat": f"anon {50 * MB}\ninactive_file {20 * MB}\nactive_file {10 * MB}",
        "slurm/memory.max": 900 * MB,
        "slurm/memory.current": 100 * MB,
    }
    assert cgroups(files) == 40 * MB
    with pytest.raises(sl.ModelError, match=r"0\.04 GB are free"):
        sl.solve(sl.Model(sl.Jump(0 >> A, rate=1)), (0, 1), paths=100_000)


@pytest.mark.parametrize("group", ["memory/docker/abc", "memory"], ids=["host", "container"])
def test_version_1(cgroups, group):
    files = {
        "membership": "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/",
        f"{group}/memory.limit_in_bytes": 64 * MB,
        f"{group}/memory.usage_in_bytes": 40 * MB,
        f"{group}/memory.stat": f"inactive_file 1\ntotal_inactive_file {8 * MB}",
    }
    assert cgroups(files) == 32 * MB


def test_without_cgroups_or_a_limit_the_machine_decides(cgroups):
    assert 64 * MB < cgroups({}) < np.inf
    unlimited = {"memory/memory.limit_in_bytes": 2**63 - 4096, "memory/memory.usage_in_bytes": MB}
    assert 64 * MB < cgroups({"membership": "4:memory:/"} | unlimited) < 2**60


@pytest.fixture
def _little_memory(monkeypatch):
    monkeypatch.setattr(memory, "SMALL_OUTPUT", 0)
    for module in (memory, buffers):
        monkeypatch.setattr(module, "free_memory", lambda: 2 * MB)


FLOOD = sl.Model(flood=sl.Jump(0 >> A, rate=1e9, delay=50))
PLAIN = sl.Model(flood=sl.Jump(0 >> A, rate=1e9))
RUNAWAYS = {
    "queue of delayed.*Jump 'flood'": (FLOOD, {}),
    "record of firings.*Jump 'flood'": (PLAIN, {"record": True}),
    't_eval="jumps"': (PLAIN, {"t_eval": "jumps"}),
    "past that lags read": (PLAIN, {"save": {"A": A, "was": sl.lag(A, 50)}}),
    "pool of offspring": (sl.Model(sl.ODE(h, -h), sl.Jump({h: h + 5, A: A + 1}, rate=1 + h)), {}),
}


@pytest.mark.usefixtures("_little_memory")
@pytest.mark.parametrize("what", RUNAWAYS)
def test_a_buffer_that_cannot_grow_fails_the_path_with_its_partial_result(what):
    model, options = RUNAWAYS[what]
    with pytest.raises(sl.SimulationError, match=f"^Memory ran out for .*{what}") as caught:
        sl.solve(model, (0, 100), seed=1, **options)
    result = caught.value.result
    assert result.failed and result.n_jumps > 1000 and result.A[0] == 0 and 0 < result.t_end < 100
    if "record" in options:
        assert len(sl.event_table(result)) == result.n_jumps


@pytest.mark.usefixtures("_little_memory")
def test_later_paths_go_on_in_the_buffers_of_one_that_failed():
    rate = sl.parameters(rate=1.0)
    model = sl.Model(sl.Jump(0 >> A, rate=rate, delay=0.5))
    options = {"seed": 1, "on_error": "mark", "workers": 1, "paired": True}
    ds = sl.solve(model, (0, 1), sweep={"rate": [1e9, 20]}, **options)
    assert ds.failed.values.tolist() == [True, False]
    assert (ds.A[1].values == sl.solve(model, (0, 1), sweep={"rate": [1, 20]}, **options).A[1].values).all()
    full = sl.solve(PLAIN, (0, 1), paths=3, record=True, on_error="mark", workers=1)
    assert full.failed.all() and len(sl.event_table(full)) == full.n_jumps.sum()


def test_an_allocation_that_the_system_refuses_fails_an_integrator_that_can_still_be_read(monkeypatch):
    def resize(array, length, resize=np.resize):
        if length > 10_000:
            raise MemoryError
        return resize(array, length)

    path = sl.Integrator(FLOOD, seed=1)
    monkeypatch.setattr(np, "resize", resize)
    with pytest.raises(sl.SimulationError, match="Memory ran out for the queue"):
        path.advance(1)
    assert path["flood"] == path.n_jumps > 1000


def test_a_buffer_that_will_outgrow_the_memory_is_announced(monkeypatch, capsys):
    monkeypatch.setattr(buffers, "NOTICEABLE", MB)
    sl.solve(FLOOD, (0, 1e-4))
    assert not capsys.readouterr().err
    sl.solve(FLOOD, (0, 1e4), max_jumps=100_000, on_error="mark")
    (line,) = capsys.readouterr().err.splitlines()
    assert "will not last" in line and "Jump 'flood'" in line


MANY_FIRINGS = {"span": (0, 1e-6), "paths": 40, "block_size": 1, "record": True, "seed": 1, "workers": 1}


@pytest.mark.usefixtures("_little_memory")
def test_firings_that_outgrow_the_memory_across_blocks_leave_the_earlier_blocks():
    with pytest.raises(sl.SimulationError, match="Memory ran out for the record of firings after") as caught:
        sl.solve(PLAIN, **MANY_FIRINGS)
    result = caught.value.result
    assert 1 < np.isfinite(result.t_end).sum() < 40
    assert len(sl.event_table(result)) == result.n_jumps.sum()


def test_a_store_whose_firings_do_not_fit_in_memory_is_finished_later(tmp_path, monkeypatch):
    options = MANY_FIRINGS | {"paths": 3, "store": tmp_path / "run.zarr"}
    with monkeypatch.context() as patch:
        patch.setattr(memory, "SMALL_OUTPUT", MB // 3)
        patch.setattr(memory, "free_memory", lambda: 0)
        for _ in range(2):
            with pytest.raises(sl.SimulationError, match=r"Memory ran out .*blocks are safe"):
                sl.solve(PLAIN, **options)
    result = sl.solve(PLAIN, **options)
    assert len(sl.event_table(result)) == result.n_jumps.sum() > 2000
