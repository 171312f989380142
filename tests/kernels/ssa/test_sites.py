import numpy as np
import pytest
from scipy import sparse

import saltus as sl
from saltus.kernels.ssa.sites import owner, run_of, shifted, sites
from saltus.lowering.lower import lower
from saltus.lowering.program import Request


def reaction_diffusion(side):
    A, B, C = sl.species(**dict.fromkeys("ABC", np.ones((side, side))), dims=("x", "y"))
    hops = [sl.Jump(U >> U.shift({dim: step}), k=1) for U in (A, B, C) for dim in "xy" for step in (-1, 1)]
    return sl.Model(sl.Jump(A + B >> C, k=2), hops, sl.Jump(C >> A + B, k=3), sl.Jump(0 >> A, k=4))


def irregular():
    U, total = sl.species(U=np.ones(90), dims="node"), sl.species(total=0)
    edges = sl.constant(sparse.random_array((90, 90), density=0.03, rng=0), ("node", "to"))
    return sl.Model(
        sl.Jump(U >> U.rename(node="to"), k=edges),
        sl.Jump(2 * U >> total, k=1),
        sl.Jump(0 >> U, rate=1 / (1 + U.roll(node=1) + total)),
    )


def tables_of(model):
    program = lower(model, Request())
    return program, sites(program.cells, program.channels, program.actions)


@pytest.mark.parametrize("model", [reaction_diffusion(9), irregular()], ids=["lattice", "irregular"])
def test_sites_hold_every_channel_and_every_reader(model):
    program, table = tables_of(model)
    channels, actions, seen, reading = program.channels, program.actions, [], set()
    for site in range(table.size):
        run = run_of(table, site)
        terms = range(*table.terms[table.kind[run] :][:2])
        for term in terms:
            channel = table.channel[run] + (site - table.start[run]) * len(terms) + table.place[term]
            seen.append(channel)
            assert owner(table, site) == channels.owner[channel]
            assert shifted(table.coefficient[term], site) == channels.coefficient[channel]
            assert shifted(table.partner[term], site) == channels.partner[channel]
            assert table.paired[term] == channels.paired[channel]
            assert shifted(table.changes.row(term), site).tolist() == actions.changes.row(channel).tolist()
            ours, theirs = table.changes.start[term : term + 2], actions.changes.start[channel : channel + 2]
            assert table.amounts[slice(*ours)].tolist() == actions.amounts[slice(*theirs)].tolist()
            read = {channels.partner[channel], *channels.reads.row(channel)} - {0}
            assert not read or term >= table.unsteady[table.kind[run]]
            reading |= {(slot + table.shift, site) for slot in read if slot + table.shift != site}
    assert sorted(seen) == list(range(channels.size))
    assert reading == {
        (site, site + distance)
        for site in range(program.cells.size + table.shift)
        for distance in table.readers.row(table.kind[run_of(table, site)])
    }


def test_a_larger_lattice_has_no_more_kinds():
    assert tables_of(reaction_diffusion(12))[1].kinds == tables_of(reaction_diffusion(40))[1].kinds
