import os
import signal
import threading
from pathlib import Path

import pytest
import xarray as xr
from distributed import Client, LocalCluster

import saltus as sl
from saltus.cli import main

SIR = sl.parse("S + I -> 2 I, k=beta; I -> R, k=0.1", S=99, I=3, R=0, beta=3e-3)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False}}
    options["dashboard_address"] = "127.0.0.1:0"  # with None, its bare HTTP server would take a fixed port
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize(
    "options",
    [
        {"paths": None},
        {"record": True, "sweep": {"beta": [1e-3, 4e-3], "I": [1, 5]}},
        {"summary": ("mean", "std", 0.1)},
        {"summary": "std", "paths": 101, "block_size": 1},
    ],
)
def test_a_cluster_gives_what_one_machine_does(client, options):
    options = {"paths": 50, "seed": 1} | options
    xr.testing.assert_identical(
        sl.solve(SIR, (0, 30), workers=client, **options), sl.solve(SIR, (0, 30), **options)
    )
    held = client.run(lambda dask_worker: [name for name in dask_worker.plugins if "saltus" in name])
    assert not any(held.values())


def test_a_cluster_fills_a_store(client, tmp_path):
    stored = sl.solve(SIR, (0, 30), paths=20, seed=1, workers=client, store=tmp_path / "run.zarr")
    xr.testing.assert_equal(stored.compute(scheduler="sync"), sl.solve(SIR, (0, 30), paths=20, seed=1))


def test_the_command_line_reaches_a_scheduler(client, tmp_path):
    model, out = Path(__file__).parents[3] / "examples" / "gene.net", tmp_path / "out.nc"
    options = ["--until", "5", "--paths", "9", "--seed", "1", "--scheduler", client.scheduler.address]
    before = client.cluster.scheduler.n_tasks
    with pytest.raises(SystemExit, match="0"):
        main(["run", str(model), *options, "-o", str(out)])
    assert client.cluster.scheduler.n_tasks > before
    xr.testing.assert_equal(xr.load_dataset(out), sl.solve(sl.load(model), (0, 5), paths=9, seed=1))


def test_a_failure_comes_back_as_it_would_here(client):
    messages = []
    for workers in (client, 1):
        with pytest.raises(sl.SimulationError) as caught:
            sl.solve(SIR, (0, 30), paths=200, seed=1, max_jumps=150, workers=workers)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_a_model_that_cannot_travel_is_refused(client):
    lock = threading.Lock()
    with pytest.raises(sl.ModelError, match="cannot be sent"):
        sl.solve(SIR, (0, 1), workers=client, callbacks=sl.Callback(lambda it: lock, every=1))
    with pytest.raises(sl.ModelError, match="get_client"):
        sl.solve(SIR, (0, 1), workers=client.cluster)


def test_each_worker_gets_the_model_once_and_a_killed_one_changes_nothing(client, tmp_path):
    arrivals, killed = tmp_path / "arrivals", tmp_path / "killed"

    class Saboteur:
        def __init__(self):
            self.victim = 21

        def __setstate__(self, state):
            vars(self).update(state)
            with arrivals.open("a") as stream:
                print(os.getpid(), file=stream)

        def __call__(self, it):
            if it.path == self.victim and not killed.exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGTERM if os.name == "nt" else signal.SIGKILL)

    options = {"paths": 60, "seed": 1, "block_size": 2}
    found = sl.solve(SIR, (0, 30), workers=client, callbacks=sl.Callback(Saboteur(), at=[1.0]), **options)
    assert killed.exists()
    xr.testing.assert_identical(found, sl.solve(SIR, (0, 30), **options))
    processes = arrivals.read_text().split()
    assert 2 <= len(processes) == len(set(processes))
