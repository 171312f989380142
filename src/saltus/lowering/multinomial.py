"""Jumps for Euler-multinomial steps, which read every rate once a step, and so need no window."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from saltus.errors import ModelError
from saltus.expr.axes import Axis, size
from saltus.expr.graph import Expr, t, walk
from saltus.expr.points import Points, every
from saltus.kernels.leaping.multinomial import Steps
from saltus.kernels.state import tables
from saltus.lowering.graph.dependencies import Wiring
from saltus.lowering.graph.formulas import is_formula
from saltus.lowering.graph.layout import Layout
from saltus.lowering.graph.timing import Timing, hidden
from saltus.lowering.jumps.rates import Rates, mass_action_pair
from saltus.lowering.jumps.rules import Rules
from saltus.lowering.program import Program
from saltus.model.events import Event
from saltus.model.gamma_noise import GammaNoise, renewed_by
from saltus.model.rules import Jump
from saltus.numerics.containers.lists import Lists, starts

_CANNOT = "Euler-multinomial steps cannot run"
_REMEDY = 'Use an exact method, or method="tau_leap".'
_FIXED = ("time", "number", "data", "take", "stack", "sum")


class _HeldRates(Rates):
    """Attributes:
    timed: the slots of the largest parts of rates that depend on nothing but time.
    """

    timed: list[Any]

    def add(self, jump: Jump, channels: Any, points: Points) -> None:
        layout, rate = self.layout, self.cancellation.applied(self.dynamics.prepared(jump.rate))
        for part in _functions_of_time(rate):
            layout.apart.add(part)
            self.timed.append(layout.all_slots(part, part.axes))
        for which, terms in self.merged(jump.reactants if jump.mass_action else (), points):
            here, some = (points, channels) if which is None else (points[which], channels[which])
            factors = mass_action_pair(rate, terms) if terms else self._factors(rate)
            k, a, b = (layout.slots(part, here) for part in factors)
            self.draft.add("rates", some, tables.ZERO, a, b)
            self.draft.add("coefficients", some, k)


def _functions_of_time(rate: Expr) -> Iterator[Expr]:
    seen: set[Expr] = set()
    for part in walk([rate], seen):
        if is_formula(part) and size(part.axes) <= tables.SMALL and not part.has_edges:
            inner = set(walk([part]))
            if t in inner and all(is_formula(each) or each.op in _FIXED for each in inner):
                seen.update(part.args)
                yield part


class SteppedRules(Rules):
    """The steps draw gamma noise themselves, so its events have no trigger."""

    def __init__(self, layout: Layout, flows: Any) -> None:
        super().__init__(layout, flows, False)
        self.rates: _HeldRates = _HeldRates(layout, self.draft, self.windows, False, self.rates.hysteresis)
        self.rates.timed = []

    def jump(self, number: int, jump: Jump) -> None:
        if jump.delay is not None:
            name = list(self.layout.dynamics.model.rules)[number]
            raise ModelError(
                f"{_CANNOT} Jump {name!r}, which has a {'stay' if jump.is_stay else 'delay'}. {_REMEDY}"
            )
        super().jump(number, jump)

    def event(self, number: int, event: Event, flags: int = 0) -> None:
        if (noise := renewed_by(event)) is None:
            return super().event(number, event, flags)
        layout, points = self.layout, every(noise.axes)
        action = np.repeat(self.draft.actions(1, number, 0), points.count)
        self.firings[event] = action[:0], Points(0, {})
        sigma = layout.slots(self.prepared(noise.sigma), points)
        self.draft.add("noises", action, layout.slots(noise, points), sigma, event.every)
        return None

    def opening(self) -> Any:
        """Noise is 1 until the first step opens. The slots that steps keep are laid out here too."""
        layout = self.layout
        for symbol in layout.dynamics.model.symbols.values():
            if isinstance(symbol, GammaNoise):
                layout.constants.give(layout.first(symbol), np.ones(size(symbol.axes)))
                layout.drawn.pop(symbol, None)
        channels = sum(len(actions) for rule, (actions, _) in self.firings.items() if isinstance(rule, Jump))
        layout.dynamics.declare(kept := hidden({"channel": Axis(1 + channels)}), Timing.DISCRETE)
        self.opened = layout.first(kept)
        return super().opening()

    def table(self, wiring: Wiring, program: Program) -> Steps:
        count, changes = program.channels.size, program.actions.changes
        source = _sources(program)
        coefficient = self.draft.by_action("coefficients", np.int32)[0][:count]
        # Sources whose rates are computed come last, so that the others' draws need not wait for those.
        computed = source[wiring.timing[coefficient] > Timing.STATIC]
        is_late = np.isin(source, computed) | (source == wiring.size)
        keys, row = np.unique(np.append(source + wiring.size * is_late, 2 * wiring.size), return_inverse=True)
        renewal, noise, sigma, period = self.draft.rows("noises", np.int32, np.int32, float)
        timed = wiring.plan(np.concatenate([sigma[:0], *self.rates.timed])).items
        rates = wiring.plan(coefficient).items
        plans = wiring.plan(sigma).items, timed, np.setdiff1d(rates, timed)
        moving = np.unique(changes.items[: changes.start[count]])
        owner, partner = program.channels.owner, program.channels.partner
        is_owner, is_partner = source == owner, (source == partner) & (source != owner)
        return Steps(
            factor=np.where(is_partner, tables.ONE, partner),
            cofactor=np.where(is_owner, tables.ONE, owner),
            divisor=np.where(is_owner | is_partner | (source == wiring.size), tables.ONE, source),
            n_sources=len(keys) - 1,
            sources=keys[:-1] % wiring.size,
            exits=Lists(start=starts(row[:-1], len(keys)), items=np.argsort(row[:-1], kind="stable")),
            coefficient=coefficient,
            plan=Lists(start=np.cumsum([0, *map(len, plans)]), items=np.concatenate(plans)),
            is_timed=len(noise) > 0 or (wiring.timing[coefficient] == Timing.LIVE).any(),
            opened=self.opened,
            hazards=self.opened + 1,
            n_moving=len(moving),
            moving=moving,
            n_noises=len(noise),
            noise=noise,
            sigma=sigma,
            period=period,
            renewal=renewal,
        )


def _sources(program: Program) -> np.ndarray:
    """The slot from which each channel removes an individual. If there is none, one beyond all slots."""
    actions, count = program.actions, program.channels.size
    channel, slot = actions.changes.pairs(np.arange(count))
    loss = np.maximum(-actions.amounts[: len(slot)], 0)

    def refuse(is_refused: np.ndarray, why: str) -> None:
        if is_refused.any():
            raise ModelError(f"{_CANNOT} {program.describe(int(is_refused.argmax()))}, which {why}")

    refuse(np.bincount(channel, loss, count) > 1, f"removes more than one individual. {_REMEDY}")
    assigns = actions.targets.lengths()[:count] > 0
    refuse(assigns, "assigns values. Write it as reactants >> products, or use an exact method.")
    source = np.full(count, program.cells.size)
    source[channel[loss > 0]] = slot[loss > 0]
    return source
