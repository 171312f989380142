"""Start-up, compilation, loading, threads and memory."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import bngsim
import numpy as np

import saltus as sl
from benchmarks import editing, ours, peers
from benchmarks.harness import children_cpu_time, fastest, isolated, peak_memory, python
from benchmarks.models import SPANS, network, network_file, write_network
from benchmarks.report import at_least, at_most, duration, megabytes, row, table
from saltus.simulation.compiling import cores

SOLVE = "import saltus as sl; sl.solve({}, (0, 10), paths=100, seed=0, workers=1)"
KNOWN = SOLVE.format(f"sl.load({str(network_file('sir'))!r})")
UNSEEN = {
    "mass action": SOLVE.format("sl.parse('0 -> A, k=9; 2 A -> B, k=0.1; B -> 0, k=1')"),
    "a Hill rate": SOLVE.format("sl.parse('0 -> M, rate=50 / (1 + (M / 20)^4); M -> 0, k=1')"),
}
HYBRID = "(u := sl.variables(u=0.2)), sl.ODE(u, u * (1 - u)), sl.Jump({u: u / 2}, rate=u)"
SEASONAL = "(X := sl.species(X=10)), sl.Jump(0 >> X, rate=5 + 4 * np.sin(sl.t)), sl.Jump(X >> 0, k=1)"
FIRST_RUNS = {  # with their targets, in seconds
    "pure jumps": (KNOWN, 3),
    "time-varying": ("import numpy as np; " + SOLVE.format(f"sl.Model({SEASONAL})"), 5),
    "hybrid": (SOLVE.format(f"sl.Model({HYBRID})"), 10),
}
BCR_REACTIONS, REACTIONS_A_SPECIES = 24_388, 22
CALLS = 500


def first_run(kind, cache):
    code, target = FIRST_RUNS[kind]
    variables = os.environ | {"SALTUS_CACHE_DIR": str(cache)}
    before = children_cpu_time()
    seconds, message = python("-c", code, clock=time.perf_counter, env=variables)
    detail = f"elapsed, on {cores()} cores; {duration(children_cpu_time() - before)} of CPU time"
    row(
        f"First run, {kind}",
        detail + ("" if message else "; **no message**"),
        *at_most(seconds, target, duration),
    )


def processes(cache):
    def process(code):
        return python("-c", code, env=os.environ | {"SALTUS_CACHE_DIR": str(cache)})

    imports, cached = np.min(
        [[process(c)[0] for c in ("import numba, xarray", KNOWN)] for _ in range(3)], axis=0
    )
    detail = f"{duration(cached)}; importing Numba and xarray {duration(imports)}"
    row("New process, cached model", detail, *at_most(cached / imports, 1.75))
    for kind, code in UNSEEN.items():
        row("A model never seen, extra", kind, *at_most(process(code)[0] - cached, 1, duration))


def random_network(file, reactions):
    """Bindings and their reverses, in a .net file."""
    species, rng = reactions // REACTIONS_A_SPECIES, np.random.default_rng(0)
    triples = rng.integers(1, species + 1, (reactions // 2, 3))
    blocks = {
        "parameters": ["on 0.001", "off 0.1"],
        "species": [f"S{number}() 100" for number in range(species)],
        "reactions": [line for a, b, c in triples for line in (f"{a},{b} {c} on", f"{c} {a},{b} off")],
        "groups": ["first 1"],
    }
    return write_network(file, blocks)


def ready(file):
    return ours.setup_time(lambda: sl.load(file), 1)


def loading():
    def theirs():
        return bngsim.Model.from_net(network_file("BCR"))

    seconds = ready(network_file("BCR"))
    peer, reading = fastest(lambda: peers.bngsim_ready(theirs()), repeats=2), fastest(theirs)
    detail = f"{duration(seconds)}; bngsim {duration(peer)}, of which reading is {duration(reading)}"
    row("BCR, from its file to the first jump", detail, *at_least(peer / seconds, 1))


def growth(folder):
    small, large = (ready(random_network(folder / "random.net", n * BCR_REACTIONS)) for n in (1, 10))
    row("Ten times the reactions", f"{duration(small)} to {duration(large)}", *at_most(large / small, 12))


def repeated_solve():
    model, span = network("sir"), SPANS["sir"]

    def calls():
        for seed, k1 in enumerate(np.linspace(0.99e-4, 1.01e-4, CALLS)):
            sl.solve(model.with_values(k1=k1), (0, span), seed=seed)

    seconds, peer = fastest(calls) / CALLS, peers.rebop_timing(network_file("sir"), span).seconds
    detail = f"{duration(seconds)}; rebop {duration(peer)}"
    row("One path of sir with new values", detail, *at_least(peer / seconds, 1))


def threads():
    for name, paths in (("multistate", 256), ("egfr_net", 4)):
        run = {"model": network(name), "span": SPANS[name], "paths": paths}
        one, two = (fastest(ours.solve, **run, workers=n, repeats=5, clock=time.perf_counter) for n in (1, 2))
        row(f"Two threads, {name}", f"{duration(one)} to {duration(two)}, elapsed", *at_least(one / two, 1.9))


def memory_beyond_result(name, span, paths):
    model = network(name)
    ours.start(model, span, paths=ours.FEWEST_PATHS)
    before = peak_memory()
    result = ours.solve(model, span, paths=paths)
    return peak_memory() - before - result.nbytes, result.nbytes, int(result.n_jumps.sum())


def memory():
    """The promise is O(model) beside the result. The limit allows for the allocator's rounding."""
    for name, span, paths in (("vilar", 10_000, 1), ("sir", SPANS["sir"], 50_000)):
        extra, result, jumps = isolated(memory_beyond_result, name, span, paths)
        detail = f"{jumps:,} jumps, a result of {megabytes(result)}"
        row(f"Memory beyond the result, {name}", detail, *at_most(max(extra, 0), 5e6, megabytes))


def run():
    table(
        "Waiting and memory",
        "CPU time, unless a row says otherwise.",
        "What",
        "Detail",
        "Measured",
        "Target",
        "",
    )
    with TemporaryDirectory() as name:
        folder = Path(name)
        for kind in FIRST_RUNS:
            first_run(kind, folder / kind)
        processes(folder / "pure jumps")
        growth(folder)
        threads()
        memory()
    editing.run()
    table("Overheads", "What a call costs beside its jumps.", "What", "Detail", "Ratio", "Target", "")
    loading()
    repeated_solve()
