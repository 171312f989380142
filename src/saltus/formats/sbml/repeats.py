"""Laws of reactions that take several copies of one species."""

import math
from collections.abc import Collection

from saltus.expr.graph import Expr, apply, t, walk
from saltus.expr.transforms import times
from saltus.formats.sbml.factors import MAX_POWER, factors, product
from saltus.formats.sbml.ranges import Ranges
from saltus.model.symbols import Symbol

ARITHMETIC = frozenset(
    {"number", "symbol", "time", "add", "subtract", "negative", "multiply", "divide", "power"}
)
CANCELLED = 1e-9  # a law has cancelled if it is below this share of its value with enough copies


class Repeat:
    """A species that a reaction lists `copies` times. Laws read it through the `volumes`."""

    def __init__(self, species: Expr, copies: int, volumes: Collection[Expr]) -> None:
        self.species, self.copies, self.volumes = species, copies, volumes
        self._falling: dict[Expr, Expr] = {}

    def falling(self, law: Expr) -> Expr:
        """The law with the falling factorial for the factor Sⁿ of each term and branch that has one."""
        if law not in self._falling:
            self._falling[law] = self._rewritten(law)
        return self._falling[law]

    def _rewritten(self, law: Expr) -> Expr:
        found = factors(law)
        if any(map(self.is_written_out, found)):
            return law
        if (power := found.get(self.species, 0)) >= self.copies:
            rest = {base: n for base, n in (found | {self.species: power - self.copies}).items() if n}
            return times(
                product(rest, math.factorial(self.copies)), apply("choose", self.species, self.copies)
            )
        if found.keys() != {law}:
            for base in (base for base, n in found.items() if n == 1 and not power):
                if (new := self.falling(base)) is not base:
                    return times(product({other: n for other, n in found.items() if other is not base}), new)
        elif law.op in ("add", "subtract", "negative", "where"):
            condition = law.args[:1] if law.op == "where" else ()
            return law.with_args([*condition, *map(self.falling, law.args[len(condition) :])])
        return law

    def is_written_out(self, part: Expr) -> bool:
        """Whether it cancels with one copy too few, as S − 1 and k·S² − k·S do, whatever else it reads."""
        if part.op not in ("add", "subtract"):
            return False
        parts = list(walk([part]))
        if not all(inner.op in ARITHMETIC for inner in parts):
            return False
        # Unrelated values, at which nothing cancels by chance.
        others = (inner for inner in parts if inner is t or isinstance(inner, Symbol))
        sample = {
            other: math.log(at + math.pi) for at, other in enumerate(others) if other not in self.volumes
        }
        short, enough = (
            Ranges((), sample | {self.species: count}).number(part)
            for count in (self.copies - 1, self.copies)
        )
        return abs(short) < CANCELLED * enough

    def has_symbolic_power(self, law: Expr) -> bool:
        return any(
            part.op == "power" and part.args[1].op != "number" and self.species in factors(part.args[0])
            for part in walk([law])
        )


def repeats(taken: dict[Expr, float], volumes: Collection[Expr]) -> list[Repeat]:
    return [
        Repeat(species, int(n), volumes) for species, n in taken.items() if 1 < n <= MAX_POWER and n % 1 == 0
    ]
