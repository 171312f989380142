"""Lowering jumps for `kernels/ssa/sources/`. A jump that has no terms is lowered as for any other method."""

from typing import Any

import numpy as np

from saltus.expr.axes import size
from saltus.expr.graph import Expr, walk
from saltus.expr.points import SCALAR, Points, every
from saltus.expr.transforms import ONE, numerator, separate, times
from saltus.jit.structs import Indices
from saltus.kernels.ssa.sources.terms import Mode
from saltus.kernels.state import tables
from saltus.kernels.state.codes import WindowKind
from saltus.kernels.state.tables import Actions, Cells, Channels
from saltus.lowering.graph.dependencies import Wiring
from saltus.lowering.jumps.chains import Chains, Packer, TermDraft
from saltus.lowering.jumps.complements import without_complements
from saltus.lowering.jumps.layers import Layers
from saltus.lowering.jumps.rates import Rates, mass_action_pair
from saltus.lowering.jumps.signs import MayAssume
from saltus.lowering.jumps.terms import Couplings, Terms, selected_from
from saltus.model.network import is_network
from saltus.model.rules import Jump, combinations
from saltus.model.symbols import is_species

FEWEST_CHANNELS = 33  # With fewer, generated code is quicker.
LONG_SUMS = 128  # With more terms in its sums, `sources` is quicker even for a small model.
MOST_TERMS = 32  # Each costs a little at every jump.


class SourceRates(Rates):
    """Attributes:
    terms: those of each jump that has any.
    """

    def __init__(self, plain: Rates, jumps: list[Jump], may_assume: MayAssume) -> None:
        vars(self).update(vars(plain))
        self.couplings = Couplings(self.dynamics, self.layout.support, may_assume)
        self.layers, self.jumps = Layers(self.layout, self.couplings), jumps
        self.terms: dict[Jump, Terms] = {}
        self.drafts: list[TermDraft] = []
        self.signed: list[Any] = []
        room = MOST_TERMS
        for jump in sorted(jumps, key=lambda jump: -size(jump.axes)):
            if (terms := self._terms(jump)) and len(terms.addends) <= room:
                self.terms[jump], room = terms, room - len(terms.addends)

    def _terms(self, jump: Jump) -> Terms | None:
        if not jump.axes or jump.bound or is_network(jump) or self.integral.takes(jump):
            return None
        rate = self.hysteresis.applied(self.dynamics.prepared(jump.rate))
        if any(part.op == "stack" and not self.dynamics.is_static(part) for part in walk([rate])):
            return None
        terms = self.couplings.terms(self.cancellation.applied(without_complements(rate, self.layout)))
        return None if not terms or self.integral.may_be_singular(terms.envelope) else terms

    def is_worthwhile(self) -> bool:
        """Whether some jump would update many rates, and most channels have terms."""
        ours = sum(size(jump.axes) for jump in self.terms)
        others = sum(size(jump.axes) for jump in self.jumps) - ours
        if others > max(ours, FEWEST_CHANNELS) or all(map(self._keeps_proportions, self.terms)):
            return False
        return any(self._reaches_far(jump, terms) for jump, terms in self.terms.items())

    def _keeps_proportions(self, jump: Jump) -> bool:
        """Whether its channels' rates differ only by constants, so that `pooled` suits it."""
        factors = [*self.terms[jump].addends, *(term.species for term in jump.reactants)]
        return not any(separate(factor, self.dynamics.is_static)[1].axes for factor in factors)

    def _reaches_far(self, jump: Jump, terms: Terms) -> bool:
        if terms.envelope is not ONE:
            return True
        for addend in terms.addends:
            shared, rest = separate(separate(addend, self.dynamics.is_static)[1], lambda part: not part.axes)
            parts = [*numerator(rest), *(term.species for term in jump.reactants if jump.mass_action)]
            hubs = [part for part in parts if 1 < size(selected_from(part).axes) < size(jump.axes)]
            # Where every pair has a channel, the brackets of `factored` do better.
            is_sparse = self.layout.support(addend) or any(
                hub.axes.keys() == jump.axes.keys() for hub in hubs
            )
            if (
                any(map(is_species, walk([shared])))
                or (len(hubs) > 1 and is_sparse)
                or self.couplings.carrier(rest) is not None
                or self.couplings.is_crowded(rest)
            ):
                return True
        return False

    def add(self, jump: Jump, channels: Any, points: Points) -> None:
        if jump not in self.terms or not points.count:
            super().add(jump, channels, points)
            return
        envelope, addends, provisos = self.terms[jump]
        slots, window = self.layout.slots, tables.ONE
        if envelope is not ONE:
            (window,) = self.windows.add(WindowKind.ENVELOPE, envelope, SCALAR)
            self._follow(channels, window, tables.THINNED)
        self.signed += [
            np.ravel(slots(part, every(part.axes, self.layout.support(part)))) for part in provisos
        ]
        used_up = {term.species for term in jump.reactants} - {term.species for term in jump.products}
        for which, reactants in self.merged(jump.reactants if jump.mass_action else (), points):
            here, some = (points, channels) if which is None else (points[which], channels[which])
            _, a, b = mass_action_pair(ONE, reactants)
            self.draft.add("rates", some, tables.ZERO, slots(a, here), slots(b, here))
            for addend in addends:
                shared, rest = separate(
                    addend, lambda part: not part.axes and not self.dynamics.is_live(part)
                )
                layers = self.layers.of(times(rest, combinations(reactants)), here, used_up)
                mode = Mode.RANGED if self.couplings.is_crowded(layers[0].factor) else Mode.TRACKED
                mode = Mode.SAMPLED if len(layers) > 1 else mode
                is_timed = self.dynamics.is_live(rest)
                scale = slots(shared, SCALAR)
                self.drafts.append(TermDraft(some, slots(a, here), layers, scale, window, mode, is_timed))

    def wanted(self) -> tuple[Indices, Indices]:
        """The slots of the scales, envelopes and factors: those that hold between jumps, and the others."""
        steady: list[Any] = [[draft.scale, draft.envelope] for draft in self.drafts]
        timed: list[Any] = []
        for layer in (layer for draft in self.drafts for layer in draft.layers):
            (timed if self.dynamics.is_live(layer.factor) else steady).append(np.ravel(layer.factors))
        return _joined(steady), _joined(timed)

    def envelopes(self) -> list[int]:
        """The cells of the windows that are told what multiplies them, and so list no channels."""
        return [draft.envelope for draft in self.drafts]

    def chains(self, wiring: Wiring, cells: Cells, channels: Channels, actions: Actions) -> Chains:
        constants, blocks = self.layout.constants, self.layout.blocks
        firsts = [
            0,
            *(place.start for place in constants.places.values()),
            *(block.first for block in blocks),
        ]
        packer, general = Packer(wiring, actions, np.unique(firsts)), np.ones(channels.size, bool)
        for draft in self.drafts:
            general[self.draft.number[draft.channels]] = False
            packer.add(draft, self.draft.number[draft.channels])
        if general.any() or not self.drafts:
            packer.add_general(np.flatnonzero(general), channels)
        return packer.chains(cells, _joined(self.signed))


def with_terms(plain: Rates, always: bool, assumes_signs: bool, has_callbacks: bool) -> Rates:
    """What lowers the model's rates: as terms if that is asked for or pays, or else plainly."""
    jumps = [rule for rule in plain.dynamics.model.rules.values() if isinstance(rule, Jump)]
    if not always and _suits_direct(plain, jumps):
        return plain

    def may_assume(expr: Expr) -> bool:
        """A callback can assign any symbol, and its path cannot move to another Program."""
        return assumes_signs and not (has_callbacks and plain.dynamics.model.symbols_under([expr], {}))

    rates = SourceRates(plain, jumps, may_assume)
    return rates if always or rates.is_worthwhile() else plain


def _suits_direct(plain: Rates, jumps: list[Jump]) -> bool:
    """Whether a model is small. Long sums rule out generated code, but only `direct` has delay lines."""
    if sum(size(jump.axes) for jump in jumps) >= FEWEST_CHANNELS:
        return False
    if any(jump.delay is not None for jump in jumps):
        return True
    parts = walk([plain.dynamics.prepared(jump.rate) for jump in jumps if jump.axes])
    summands = [part.args[0] for part in parts if part.op == "sum" and not plain.dynamics.is_static(part)]
    counts = (found.count if (found := plain.layout.support(each)) else size(each.axes) for each in summands)
    return sum(counts) <= LONG_SUMS


def _joined(slots: list[Any]) -> Indices:
    return np.concatenate([[], *slots], dtype=np.int32, casting="unsafe")
