"""How many molecules one unit of a file's substance is."""

import math

import libsbml

from saltus.formats.sbml.operations import AVOGADRO

MOLE = 6.02214076e23
MOLECULES = {"item": 1.0, "dimensionless": 1.0, "mole": MOLE, "avogadro": AVOGADRO}


class Units:
    """The sizes of a file's units, in molecules. A unit that has no such size, such as a gram, has NaN."""

    def __init__(self, model: libsbml.Model, molecules_per_unit: float | None) -> None:
        self._model, self._given = model, molecules_per_unit
        self._sizes: dict[str, float] = {}
        self._default = model.getSubstanceUnits() or ("substance" if model.getLevel() < 3 else "")
        first = model.getSpecies(0).getSubstanceUnits() if model.getNumSpecies() else ""
        self._main = self._default if self._is_declared(self._default) else first

    def of_species(self, species: libsbml.Species) -> float:
        return self._scaled(species.getSubstanceUnits() or self._default)

    def of_extent(self) -> float | None:
        return self._scaled(self._model.getExtentUnits()) if self._model.isSetExtentUnits() else None

    def _scaled(self, name: str) -> float:
        """`molecules_per_unit` is the size of the main unit, and other units keep their ratio to it."""
        if self._given is None:
            return self._size(name)
        ratio = self._size(name) / self._size(self._main)
        return self._given * (ratio if self._is_declared(name) and math.isfinite(ratio) else 1)

    def _is_declared(self, name: str) -> bool:
        return name not in ("", "substance") or self._model.getUnitDefinition(name) is not None

    def _size(self, name: str) -> float:
        if name not in self._sizes:
            if (definition := self._model.getUnitDefinition(name)) is not None:
                self._sizes[name] = math.prod(map(_factor, definition.getListOfUnits()))
            else:
                self._sizes[name] = MOLECULES.get(name, math.nan) if self._is_declared(name) else 1.0
        return self._sizes[name] if 0 < self._sizes[name] < math.inf else math.nan


def _factor(unit: libsbml.Unit) -> float:
    kind = MOLECULES.get(libsbml.UnitKind_toString(unit.getKind()), math.nan)
    try:
        return math.pow(unit.getMultiplier() * 10.0 ** unit.getScale() * kind, unit.getExponentAsDouble())
    except (OverflowError, ValueError):
        return math.nan
