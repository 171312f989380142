"""An SBML model's elements by id, and what changes each."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import libsbml
import numpy as np

from saltus.errors import ModelError, unknown
from saltus.model.symbols import RESERVED, claim

CLOCK = "<time>"  # among ids, stands for whatever else makes a formula move
_MOVING = libsbml.AST_NAME_TIME, libsbml.AST_FUNCTION_DELAY, libsbml.AST_FUNCTION_RATE_OF


class Mention(NamedTuple):
    """A species as a reactant (sign -1) or a product (sign 1)."""

    reaction: str
    species: str
    sign: int
    reference: libsbml.SpeciesReference


class Index:
    """A model's elements by id. Making it checks that no id is set in two ways.

    Attributes:
        elements: whatever a formula can name.
        mentions: by reaction, and by species.
        assignments, rate_rules, initials: by the id that they set.
        algebraic: each algebraic rule, by the id that it determines.
        reacting: the species that reactions change.
    """

    def __init__(self, model: libsbml.Model, line_of: Callable[[libsbml.SBase], int]) -> None:
        self.model, self._line_of = model, line_of
        self._placed: ModelError | None = None
        self.functions = {function.getId(): function for function in model.getListOfFunctionDefinitions()}
        self.elements: dict[str, libsbml.SBase] = {}
        self.species = self._enter(model.getListOfSpecies())
        self.compartments = self._enter(model.getListOfCompartments())
        self._enter(model.getListOfParameters())
        self._taken = {
            *RESERVED,
            *(part.getId() for part in (*model.getListOfReactions(), *model.getListOfEvents())),
        }
        self._taken |= self.elements.keys()
        self.reactions = self._enter(model.getListOfReactions())
        self.mentions: dict[str, list[Mention]] = defaultdict(list)
        for name, reaction in self.reactions.items():
            with self.at(reaction):
                self._enter_sides(name, reaction)
        self._taken |= self.elements.keys()
        self._public = {name: self.fresh(name) for name in sorted(RESERVED & self.elements.keys())}

        rules = [rule for rule in model.getListOfRules() if rule.isSetMath()]
        setting = self._by_target(rule for rule in rules if not rule.isAlgebraic())
        self.assignments = {name: rule for name, rule in setting.items() if rule.isAssignment()}
        self.rate_rules = {name: rule for name, rule in setting.items() if rule.isRate()}
        self.initials = self._by_target(model.getListOfInitialAssignments())
        self.events = [e for e in model.getListOfEvents() if e.isSetTrigger() and e.getTrigger().isSetMath()]
        self.effects = [self._by_target(event.getListOfEventAssignments()) for event in self.events]
        self._assigned = {name for effect in self.effects for name in effect}
        self._stepwise: dict[str, bool] = {}
        self.algebraic: dict[str, libsbml.SBase] = {}
        self._match([rule for rule in rules if rule.isAlgebraic()])
        self.reacting = {name for name in self.species if self._reacts(name)}
        self._check_targets(setting)

    @contextmanager
    def at(self, element: libsbml.SBase) -> Iterator[None]:
        """Name, in any error, the innermost element that is being read."""
        try:
            yield
        except (ModelError, RecursionError) as error:
            if error is self._placed:
                raise
            cause = error if isinstance(error, ModelError) else "Its definitions are nested too deep."
            self._placed = ModelError(f"{self.place(element)}: {cause}")
            raise self._placed from None

    def place(self, element: libsbml.SBase) -> str:
        """An element's line, kind and id."""
        line = f"line {number}: " if (number := self._line_of(element)) else ""
        is_part = not element.getId() and element.getParentSBMLObject().getId()
        named = element.getParentSBMLObject() if is_part else element
        name = f" {named.getId()!r}" if named.getId() else ""
        return f"{line}{named.getElementName()}{name}"

    def fresh(self, name: str) -> str:
        """A name like this one that nothing else has."""
        return claim(name, self._taken)

    def public(self, name: str) -> str:
        return self._public.get(name, name)

    def is_derived(self, name: str) -> bool:
        return name in self.assignments or name in self.algebraic

    def is_changed(self, name: str) -> bool:
        """Whether a rule or an event changes it."""
        return self.is_derived(name) or name in self.rate_rules or name in self._assigned

    def is_idle(self, name: str) -> bool:
        """Whether it is a reaction with no law and nothing to change."""
        if name not in self.reactions or any(
            mention.species in self.reacting for mention in self.mentions[name]
        ):
            return False
        law = self.reactions[name].getKineticLaw()
        return law is None or not law.isSetMath()

    def compartment_of(self, name: str) -> str | None:
        """The compartment of a species that formulas read as a concentration; None for an amount."""
        species = self.species[name]
        compartment = species.getCompartment()
        if species.getHasOnlySubstanceUnits():
            return None
        if compartment not in self.compartments:
            with self.at(species):
                raise unknown("compartment", compartment, self.compartments)
        element = self.compartments[compartment]
        is_point = element.getSpatialDimensionsAsDouble() == 0 and not (
            self.model.getLevel() > 2 and element.isSetSize()
        )
        return None if is_point else compartment

    def holds_concentration(self, name: str) -> bool:
        """Whether a species' state must be its concentration, since its volume has no known derivative."""
        return (
            name in self.rate_rules
            and name in self.species
            and self.is_derived(compartment := self.compartment_of(name) or "")
            and not self.is_stepwise(compartment)
        )

    def is_stepwise(self, name: str) -> bool:
        """Whether an assignment rule sets it from values that only events change."""
        if name not in self._stepwise:
            self._stepwise[name] = name in self.assignments and not any(
                other in group
                for other in self._read(self.assignments[name])
                for group in ({CLOCK}, self.rate_rules, self.algebraic, self.species)
            )
        return self._stepwise[name]

    def _enter(self, elements: libsbml.ListOf) -> dict[str, libsbml.SBase]:
        entered = {}
        for element in elements:
            name = element.getId() or self.fresh("reaction")
            if name in self.elements:
                with self.at(element):
                    raise ModelError("Another element has the same id. Rename one.")
            entered[name] = self.elements[name] = element
        return entered

    def _enter_sides(self, name: str, reaction: libsbml.Reaction) -> None:
        if reaction.getFast():
            raise ModelError('fast="true" is not supported. Give the reaction its real rates.')
        for sign, count, get in (
            (-1, reaction.getNumReactants(), reaction.getReactant),
            (1, reaction.getNumProducts(), reaction.getProduct),
        ):
            for reference in map(get, range(count)):
                mention = Mention(name, reference.getSpecies(), sign, reference)
                if mention.species not in self.species:
                    raise unknown("species", mention.species, self.species)
                self.mentions[name].append(mention)
                self.mentions[mention.species].append(mention)
                if reference.isSetId():
                    self._enter([reference])

    def _by_target(self, assignments: libsbml.ListOf) -> dict[str, libsbml.SBase]:
        found = {}
        for assignment in (part for part in assignments if part.isSetMath()):
            initial = isinstance(assignment, libsbml.InitialAssignment)
            name = assignment.getSymbol() if initial else assignment.getVariable()
            with self.at(assignment):
                if name not in self.elements or name in self.reactions:
                    raise unknown(
                        "species, compartment or parameter",
                        name,
                        self.elements.keys() - self.reactions.keys(),
                    )
                if name in found:
                    raise ModelError(f"{name!r} is set twice. Keep one.")
            found[name] = assignment
        return found

    def _reacts(self, name: str) -> bool:
        """Whether reactions change a species. They do not change a catalyst, which each gives back."""
        if self.species[name].getBoundaryCondition():
            return False
        net: dict[str, float] = defaultdict(float)
        for reaction, _, sign, reference in self.mentions[name]:
            net[reaction] += sign * self.fixed_stoichiometry(reference)
        return any(net.values())

    def fixed_stoichiometry(self, reference: libsbml.SpeciesReference) -> float:
        """A species reference's stoichiometry, or NaN unless that is a plain number."""
        name = reference.getId()
        computed = reference.isSetStoichiometryMath() or (
            name and (self.is_changed(name) or name in self.initials)
        )
        return math.nan if computed else _stoichiometry(reference)

    def _check_targets(self, setting: dict[str, libsbml.SBase]) -> None:
        for name, rule in setting.items():
            with self.at(rule):
                if name in self.reacting:
                    raise ModelError(f"Reactions change {name!r} too. Make it a boundary species.")
                if name in self.assignments and (name in self._assigned or name in self.initials):
                    raise ModelError(f"An event or an initial assignment sets {name!r} too. Keep one.")
        for name in self.reacting:
            if self.species[name].getConstant():
                with self.at(self.species[name]):
                    raise ModelError("It is constant, but reactions change it. Make it a boundary species.")
        for constraint in self.model.getListOfConstraints():
            if constraint.isSetMath():
                with self.at(constraint):
                    raise ModelError(
                        "Constraints are not supported. Remove it, and add an event that stops the path."
                    )

    def _match(self, rules: list[libsbml.Rule]) -> None:
        """Give each algebraic rule an id of its own that nothing else determines."""
        if not rules:
            return
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import maximum_bipartite_matching

        free = {name: at for at, name in enumerate(filter(self._is_free, self.elements))}
        pairs = [
            (row, free[name]) for row, rule in enumerate(rules) for name in self._read(rule) if name in free
        ]
        rows, columns = np.array(pairs, np.int32).reshape(-1, 2).T
        graph = csr_array((np.ones(len(pairs)), (rows, columns)), (len(rules), len(free) + 1))
        names = list(free)
        for rule, column in zip(rules, maximum_bipartite_matching(graph, "column"), strict=True):
            if column < 0:
                with self.at(rule):
                    raise ModelError(
                        "It has no variable to determine: each is constant, or set in another way."
                    )
            self.algebraic[names[column]] = rule

    def _is_free(self, name: str) -> bool:
        element = self.elements[name]
        if name in self.reactions or element.getConstant() or self.is_changed(name):
            return False
        return name not in self.species or not self._reacts(name)

    def _read(self, rule: libsbml.Rule) -> set[str]:
        """The ids in a formula, and in the assignment rules and the kinetic laws that it reads."""
        found, trees = set(), [(rule.getMath(), None)]
        while trees:
            tree, law = trees.pop()
            if tree.getType() != libsbml.AST_FUNCTION_RATE_OF:
                trees += ((tree.getChild(at), law) for at in range(tree.getNumChildren()))
            if tree.getType() in _MOVING:
                found.add(CLOCK)
            name = tree.getName() if tree.getType() == libsbml.AST_NAME else None
            if name and name not in found and (law is None or law.getParameter(name) is None):
                found.add(name)
                law = self.reactions[name].getKineticLaw() if name in self.reactions else None
                if (source := self.assignments.get(name, law)) is not None and source.isSetMath():
                    trees.append((source.getMath(), law))
        return found


def stated(element: libsbml.SBase) -> float | None:
    """The number that an element's own attribute gives it."""
    for attribute in ("Value", "Size", "InitialAmount"):
        if hasattr(element, f"isSet{attribute}"):
            return getattr(element, f"get{attribute}")() if getattr(element, f"isSet{attribute}")() else None
    return None if math.isnan(copies := _stoichiometry(element)) else copies


def _stoichiometry(reference: libsbml.SpeciesReference) -> float:
    """The stated stoichiometry. libsbml moves a rational one out of its formula, into two attributes."""
    return reference.getStoichiometry() / (reference.getDenominator() or math.nan)
