"""Sweeps, summaries, stores and a Dask cluster."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from distributed import Client, LocalCluster

import saltus as sl
from benchmarks import ours
from benchmarks.harness import fastest, isolated, peak_memory, timed
from benchmarks.report import ABSENT, at_least, at_most, duration, megabytes, row, table

SPAN, POINTS, MANY = 160, 10_000, 10_000_000
STATISTICS = ("mean", "std", 0.05, 0.5, 0.95)
BLOCKS, FULL_BLOCK = 200, 3400  # paths that fill a block of the default output
CLUSTER_SECONDS = 60
NO_TARGET = [ABSENT, ""]


def sir(**options):
    R0, gamma = sl.parameters(R0=3.0, gamma=0.1)
    S, I, R = sl.species(S=999, I=1, R=0)
    model = sl.Model(sl.Jump(S + I >> 2 * I, k=R0 * gamma / 1000), sl.Jump(I >> R, k=gamma))
    ours.solve(model, SPAN, paths=16, summary=STATISTICS, **options)
    return lambda **more: ours.solve(model, SPAN, **options | more)


def summarise_many():
    return timed(sir(workers=2), paths=MANY, summary=STATISTICS)[0], peak_memory()


def cluster(workers):
    quiet = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    return LocalCluster(n_workers=workers, threads_per_worker=1, **quiet)


def wall_time(function, **options):
    return timed(function, clock=time.perf_counter, **options)[0]


def sweeps():
    solve = sir()
    points = {"R0": np.linspace(2.999, 3.001, POINTS // 100), "gamma": np.linspace(0.0999, 0.1001, 100)}
    swept, plain = {"sweep": points}, {"paths": POINTS}
    for options in (swept, plain):
        options["t_eval"] = [SPAN]
    costs = [fastest(solve, **options) / int(solve(**options).n_jumps.sum()) for options in (swept, plain)]
    row(f"{POINTS:,} points against plain paths, for a jump", *at_most(costs[0] / costs[1], 1.3))


def blocks():
    solve = sir()
    for size in (16, FULL_BLOCK):
        count = BLOCKS if size < FULL_BLOCK else BLOCKS // 20
        options = {"paths": count * size, "block_size": size}
        costs = [fastest(solve, paths=count * size)]
        costs += [fastest(solve, summary=wanted, **options) for wanted in (STATISTICS[:2], STATISTICS)]
        with TemporaryDirectory() as folder:
            solve(store=Path(folder, "warm.zarr"))
            costs.append(timed(solve, store=Path(folder, "run.zarr"), **options)[0])
        with cluster(1) as local, Client(local) as client:
            remote = sir(workers=client)
            costs += [timed(remote, summary=wanted, **options)[0] for wanted in ("mean", STATISTICS, None)]
        row(f"{size:,}", *(duration(cost / count) for cost in costs))


def speed_up():
    paths = int(POINTS * CLUSTER_SECONDS / fastest(sir(), paths=POINTS, summary="mean"))
    seconds = []
    for workers in (1, 2):
        with cluster(workers) as local, Client(local) as client:
            solve = sir(workers=client)
            solve(paths=POINTS, summary="mean")
            seconds.append(wall_time(solve, paths=paths, summary="mean"))
    row(
        f"Two Dask workers against one, on about {CLUSTER_SECONDS:g} s",
        *at_least(seconds[0] / seconds[1], 1.8),
    )


def run():
    note = "SIR with 1,000 people. The speed-up is in wall time, so it needs idle cores."
    table("Large studies", note, "Workload", "Measured", "Target", "")
    sweeps()
    seconds, memory = isolated(summarise_many)
    row(f"{MANY:,} paths summarised, with quantiles: peak memory", *at_most(memory, 500e6, megabytes))
    row("The same: CPU time", duration(seconds), *NO_TARGET)
    speed_up()
    note = "CPU time of the calling process for a block. With Dask, that is the client and the scheduler."
    columns = "Simulation", "With moments", "With quantiles", "With a store"
    table("A block", note, "Paths", *columns, "Dask: means", "Dask: quantiles", "Dask: paths")
    blocks()
