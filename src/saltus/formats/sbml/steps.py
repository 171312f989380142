"""One direction of a reaction, and the jump that it becomes: its own, or a row of a table."""

from typing import Any, NamedTuple

import numpy as np

from saltus.expr.graph import Expr, apply, as_expr
from saltus.expr.transforms import ONE, times, total
from saltus.jit.structs import Longs
from saltus.model.network import NO_SPECIES, network
from saltus.model.rules import Jump, Term, combinations

Copies = dict[Expr, int]
FALLING = "the law's power of a repeated reactant is read as the falling factorial, so S**2 is S(S-1)"
SYMBOLIC = "a power whose exponent is not a plain number is kept: write S^2 for the falling factorial"
GUARDED = "the rate is 0 while there are fewer molecules than one firing takes"


class Step(NamedTuple):
    """One direction of a reaction. Its propensity is `rate` times the combinations of `chosen`."""

    name: str
    taken: dict[Expr, float]  # the reactants that the file lists
    changes: dict[Expr, Any]  # numbers, or expressions
    rate: Expr
    chosen: Copies
    notes: tuple[str, ...] = ()
    refusal: str = ""
    guard: Expr = ONE  # whether there is enough for a firing, where the rate does not see to that

    def sides(self) -> tuple[Copies, Copies] | None:
        """Reactants and products, where changes are whole numbers. A species in `chosen` is on both sides."""
        if not all(isinstance(change, int) for change in self.changes.values()):
            return None
        left = {species: -change for species, change in self.changes.items() if change < 0}
        if self.chosen and any(copies > self.chosen.get(species, 0) for species, copies in left.items()):
            return None
        left = self.chosen or left
        right = {
            species: left.get(species, 0) + self.changes.get(species, 0) for species in left | self.changes
        }
        return left, right


def as_jump(step: Step) -> Jump:
    law = times(step.rate, combinations([Term(copies, species) for species, copies in step.chosen.items()]))
    limits = {}
    if step.guard is not ONE:
        step = step._replace(rate=apply("where", step.guard, law, 0), chosen={})
        limits[step.rate], law = law, step.rate
    if (sides := step.sides()) is None:
        jump = Jump({species: species + change for species, change in step.changes.items()}, rate=law)
    else:
        left, right = (
            total([times(as_expr(n), species) for species, n in side.items() if n]) for side in sides
        )
        jump = Jump(left >> right, k=step.rate) if step.chosen else Jump(left >> right, rate=step.rate)
    jump.notes, jump.refusal, jump.limits = step.notes, step.refusal, limits
    return jump


def as_table(rows: list[tuple[Step, tuple[Copies, Copies]]]) -> Jump:
    species: dict[Expr, int] = {}
    constants: dict[Expr, int] = {}

    def positions(which: int) -> Longs:
        lists = [
            [species.setdefault(member, len(species)) for member, n in sides[which].items() for _ in range(n)]
            for _, sides in rows
        ]
        width = max(map(len, lists))
        return np.array([row + [NO_SPECIES] * (width - len(row)) for row in lists], int)

    reactants, products = positions(0), positions(1)
    constant_of = np.array([constants.setdefault(step.rate, len(constants)) for step, _ in rows])
    jump = network(
        list(species), reactants, products, list(constants), constant_of, [step.name for step, _ in rows]
    )
    falling = sum(FALLING in step.notes for step, _ in rows)
    split = sum(note != FALLING for step, _ in rows for note in step.notes) // 2
    if falling:
        jump.notes += (f"in {falling:,} reactions, {FALLING}",)
    if split:
        jump.notes += (f"{split:,} reversible laws are each split in two",)
    return jump
