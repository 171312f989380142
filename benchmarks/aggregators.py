"""Every aggregator's cost per event."""

import numpy as np

import saltus as sl
from benchmarks import ours
from benchmarks.models import PARTICLES, SPANS, WALK_SPAN, network, walk
from benchmarks.report import figure, row, table
from saltus.simulation.methods import GENERAL_EXACT

SECONDS = 0.15  # a cell
CHANNELS = (100, 1_000, 10_000, 100_000)
RING_SPAN = 1e6  # never reached


def ring(channels):
    """Hops both ways round a ring, at rates that differ a hundredfold between sites."""
    rng, sites = np.random.default_rng(0), channels // 2
    U = sl.species(U=np.full(sites, PARTICLES), dims="site")
    k = sl.constant(10 ** rng.uniform(-1, 1, sites), dims="site")
    return sl.Model([sl.Jump(U >> U.roll(site=step), k=k) for step in (-1, 1)])


def compare(name, model, span):
    costs = {method: ours.event_time(model, span, SECONDS, method=method) for method in GENERAL_EXACT}
    chosen, best = ours.start(model, span).attrs["method"], min(costs, key=costs.get)
    cells = (
        ("**{}**" if method == best else "{}").format(figure(1e9 * cost)) for method, cost in costs.items()
    )
    row(name, *cells, chosen)


def run():
    note = (
        f"ns an event, without set-up. Each cell has about {SECONDS} s, so it may cover only a path's start."
    )
    table("Aggregators", note, "Model", *GENERAL_EXACT, "`auto` takes")
    for name, span in SPANS.items():
        compare(name, network(name), span)
    compare("random walk", walk(), WALK_SPAN)
    table("Cost by size", "ns an event, for hops round a ring.", "Channels", *GENERAL_EXACT, "`auto` takes")
    for channels in CHANNELS:
        compare(f"{channels:,}", ring(channels), RING_SPAN)
