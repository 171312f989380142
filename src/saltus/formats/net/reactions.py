"""The rules that a table of reactions stands for. Objects are made for each distinct law, not each row."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from saltus.errors import ModelError
from saltus.expr.graph import Expr, Reaction, as_expr, t
from saltus.expr.transforms import ONE, ZERO, times
from saltus.formats.net.formulas import Parameters
from saltus.formats.net.laws import Law, falling, product, read_law
from saltus.formats.net.table import Table
from saltus.jit.structs import Longs
from saltus.model.network import NO_SPECIES, network
from saltus.model.rules import Jump
from saltus.model.symbols import Symbol, is_species

# Mass-action reactions are grouped by what their constant reads.
RULE_NAMES = ("reactions", "state_reactions", "time_reactions")
CONSTANT, STATE, TIME, OWN_JUMP = range(4)


def reaction_rules(
    table: Table, species: Sequence[Symbol], names: Mapping[str, Expr], parameters: Parameters
) -> dict[str, Jump]:
    """An array rule for each of `RULE_NAMES` that has reactions, and a jump for each Sat, MM or Hill."""
    laws, law_of = _laws(table, names, parameters)
    moves = np.array([symbol.kind == "species" for symbol in species] + [True])  # the last is NO_SPECIES
    constant_of = _alike(law_of, table.reactants, moves)
    constants, groups = [], []
    limits: dict[Expr, Expr] = {}
    reads: dict[Expr, int] = {}
    for row in _first_rows(constant_of):
        law = laws[law_of[row]]
        members = _members(table.reactants[row], species)
        with table.block.at(row):
            constants.append(_per_combination(law.factor, members))
        limits |= _limits([member for member in members if member.kind != "species"])
        groups.append(OWN_JUMP if law.propensity else _reads(law.factor, reads))
    group_of = np.array(groups, int)[constant_of]

    moving = [symbol for symbol in species if symbol.kind == "species"]
    places = np.append(np.where(moves, np.cumsum(moves) - 1, NO_SPECIES)[:-1], NO_SPECIES)
    rules = {}
    for group, name in enumerate(RULE_NAMES):
        if len(rows := np.flatnonzero(group_of == group)):
            reactants, products = (_packed(places[side[rows]]) for side in (table.reactants, table.products))
            own, used = pd.factorize(constant_of[rows])
            chosen = [constants[code] for code in used]
            deepest = rows[np.argmax(own == np.argmax([constant.depth for constant in chosen]))]
            with table.block.at(deepest):  # the rule adds two levels, which may pass the limit on nesting
                rules[name] = network(moving, reactants, products, chosen, own, table.labels[rows])
            rules[name].limits = limits
    for row in np.flatnonzero(group_of == OWN_JUMP).tolist():
        with table.block.at(row):
            sides = (_members(side[row], species) for side in (table.reactants, table.products))
            rules[f"reaction_{table.labels[row]}"] = _jump(laws[law_of[row]], *sides)
    return rules


def _laws(table: Table, names: Mapping[str, Expr], parameters: Parameters) -> tuple[list[Law], Longs]:
    """The distinct laws, and which of them each reaction has."""
    conversions = table.block.notes("unit_conversion=")
    law_of = _codes(table.laws)
    if conversions:
        law_of = _refined(law_of, _codes(conversions))
    laws = []
    for row in _first_rows(law_of):
        with table.block.at(row):
            law = read_law(table.laws[row], names)
            scale = _rescaling(conversions[row], parameters) if conversions else ONE
            laws.append(law._replace(factor=times(law.factor, scale)))
    return laws, law_of


def _rescaling(conversion: str, parameters: Parameters) -> Expr:
    """What keeps a rate in step with its compartment's size. It is 1 at the file's own values.

    BioNetGen multiplies the rate by the value of the conversion, and leaves its formula in a comment.
    """
    with suppress(ModelError):  # a comment may say anything, or nothing
        value, number = parameters.read(conversion)
        if isinstance(value, Expr) and 0 < number < math.inf:
            return value / number
    return ONE


def _alike(law_of: Longs, reactants: Longs, moves: np.ndarray) -> Longs:
    """Number the reactions so that two agree if they share a law, fixed reactants and repeats."""
    codes, previous = law_of, NO_SPECIES
    for column in np.sort(reactants).T:
        repeats = (column == previous) & (column != NO_SPECIES)
        marks = np.where(moves[column], repeats, 2 + column)  # 0 or 1, or above those a fixed reactant
        codes, previous = _refined(codes, marks), column
    return codes


def _codes(texts: Sequence[str]) -> Longs:
    return pd.factorize(np.array(texts, object))[0]


def _refined(codes: Longs, more: Longs) -> Longs:
    return pd.factorize(codes * (more.max() + 1) + more)[0]


def _first_rows(codes: Longs) -> list[int]:
    """Where each code first appears, given that they are numbered in that order."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1)).tolist()


def _members(row: Longs, species: Sequence[Symbol]) -> list[Symbol]:
    return [species[position] for position in row.tolist() if position != NO_SPECIES]


def _per_combination(constant: Expr, reactants: Sequence[Symbol]) -> Expr:
    """The jump's k. The file's constant multiplies A(A − 1), not half of it, and fixed reactants too."""
    copies = Counter(reactant for reactant in reactants if reactant.kind == "species")
    orderings = as_expr(float(math.prod(map(math.factorial, copies.values()))))
    return product([orderings, constant, *falling(fixed for fixed in reactants if fixed not in copies)])


def _reads(expr: Expr, memo: dict[Expr, int]) -> int:
    if expr not in memo:
        if expr is t:
            memo[expr] = TIME
        elif is_species(expr):
            memo[expr] = STATE
        else:
            memo[expr] = max((_reads(arg, memo) for arg in expr.args), default=CONSTANT)
    return memo[expr]


def _packed(side: Longs) -> Longs:
    """The side without columns that hold no species."""
    return side[:, (side != NO_SPECIES).any(axis=0)]


def _jump(law: Law, reactants: Sequence[Symbol], products: Sequence[Symbol]) -> Jump:
    assert law.propensity
    sides = (sum((term for term in side if term.kind == "species"), ZERO) for side in (reactants, products))
    jump = Jump(Reaction(*sides), rate=times(law.factor, law.propensity(law.constants, reactants)))
    jump.limits = _limits(reactants)
    return jump


def _limits(reactants: Sequence[Symbol]) -> dict[Expr, Expr]:
    """The mean-field limits of factors. BioNetGen's ODEs have A where its propensities have A − 1."""
    pairs = zip(falling(reactants), reactants, strict=True)
    return {count: reactant for count, reactant in pairs if count is not reactant}
