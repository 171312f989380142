"""Reaction networks against bngsim and rebop."""

from functools import partial

import bngsim

from benchmarks import ours, peers
from benchmarks.harness import Timing, race_row, race_table
from benchmarks.models import SPANS, network, network_file

TARGETS = {"sir": 20, "vilar": 5, "multistate": 5, "multisite2": 25, "egfr_net": 30, "BCR": 80}
ONE_PATH_TARGETS = {"vilar": 3, "multistate": 3}
REBOP_SPANS = {"egfr_net": 0.3, "BCR": 0.005}


def rebop_timing(name, model):
    if name not in REBOP_SPANS:
        return peers.rebop_timing(network_file(name), SPANS[name])
    whole, part = (int(ours.solve(model, spans[name]).n_jumps) for spans in (SPANS, REBOP_SPANS))
    seconds = peers.rebop_timing(network_file(name), REBOP_SPANS[name], sparse=True).seconds
    return Timing(seconds * whole / part, None)


def run():
    note = (
        f"For {' and '.join(REBOP_SPANS)}, where its default is far slower, rebop has `sparse=True` and a "
        "short span, and its time is scaled by events."
    )
    race_table("Networks", note, "bngsim", "rebop")
    for name, span in SPANS.items():
        model, setup = network(name), ours.setup_time(partial(network, name), span)
        theirs = (
            peers.bngsim_timing(bngsim.Model.from_net(network_file(name)), span),
            rebop_timing(name, model),
        )
        race_row(name, setup, ours.ensemble(model, span), theirs, TARGETS[name])
        if name in ONE_PATH_TARGETS:
            race_row(f"{name}, one path", None, ours.one_path(model, span), theirs, ONE_PATH_TARGETS[name])
