"""What is checked before libsbml sees a file, because libsbml would crash, hang or fetch on it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from saltus.errors import ModelError
from saltus.formats.places import located, quoted, read_text

MAX_NESTING = 400
MAX_OPERANDS = 5_000  # on the way to any one term: libsbml nests a sum as deep as it is long
MAX_FORMULA = 2_000  # characters in a formula of Level 1, which has text in place of MathML
MAX_SUBMODELS = 1_000
MAX_SUBMODEL_NESTING = 30
MAX_FILES = 100
MAX_COPIED = 1_000_000  # XML elements, in all submodels together
MAIN = ""
_DECLARATION = re.compile(r"\A\s*<\?xml\s[^>]*>")


@dataclass
class Part:
    """A model that `comp` can instantiate: its size and submodels, or where it is defined."""

    line: int
    elements: int = 0
    submodels: list[str] = field(default_factory=list)
    external: tuple[str, str] | None = None


class _Scan:
    def __init__(self, text: str) -> None:
        self.parts: dict[str, Part] = {}
        self._part = Part(1)
        self._open: list[int] = []  # for each open element, the operands on the way to its latest child
        self._is_operation: list[bool] = []
        self._parser = parser = expat.ParserCreate(namespace_separator=" ")
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.StartDoctypeDeclHandler = self._doctype
        try:
            parser.Parse(text, True)
        except expat.ExpatError as error:
            cause = f"The file is not whole, well-formed XML in UTF-8: {expat.ErrorString(error.code)}."
            raise ModelError(
                f"line {error.lineno}: {cause if text.strip() else 'The file is empty.'}"
            ) from None

    def _error(self, cause: str) -> ModelError:
        return ModelError(f"line {self._parser.CurrentLineNumber}: {cause}")

    def _doctype(self, *_: object) -> None:
        raise self._error("SBML has no DOCTYPE or entities. Remove the declaration.")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        name, depth = tag.rpartition(" ")[2], len(self._open)
        if not depth and name != "sbml":
            raise self._error(f"The root element is {quoted(name)}, so this is not SBML.")
        if depth >= MAX_NESTING:
            raise self._error(f"Elements are nested more than {MAX_NESTING} deep.")
        if depth and self._is_operation[-1]:
            self._open[-1] += 1
            if self._open[-1] > MAX_OPERANDS:
                raise self._error(f"A formula has over {MAX_OPERANDS:,} operands. Split it into rules.")
        self._open.append(self._open[-1] if depth else 0)
        self._is_operation.append(name in ("apply", "piecewise"))
        self._part.elements += 1
        if attributes or (name, depth) == ("model", 1):
            self._note(name, depth, {key.rpartition(" ")[2]: value for key, value in attributes.items()})

    def _note(self, name: str, depth: int, attributes: dict[str, str]) -> None:
        if len(attributes.get("formula", "")) > MAX_FORMULA:
            raise self._error(f"A formula is longer than {MAX_FORMULA:,} characters. Split it into rules.")
        if name == "submodel":
            self._part.submodels.append(attributes.get("modelRef", MAIN))
        elif name in ("modelDefinition", "externalModelDefinition") or (name, depth) == ("model", 1):
            self._part = self.parts[attributes.get("id", MAIN)] = Part(self._parser.CurrentLineNumber)
            if name == "model":
                self.parts[MAIN] = self._part
            elif name == "externalModelDefinition":
                self._part.external = attributes.get("source", ""), attributes.get("modelRef", MAIN)

    def _end(self, _: str) -> None:
        self._open.pop()
        self._is_operation.pop()


def screened(text: str, file: Path) -> str:
    """The text for libsbml, whose lines are the file's. Files that `comp` refers to are checked too."""
    text = _DECLARATION.sub(lambda found: "\n" * found[0].count("\n"), text)
    _Composition(file.resolve(), text).instantiate(file.resolve(), MAIN, ())
    return '<?xml version="1.0" encoding="UTF-8"?>' + text


class _Composition:
    """Follows submodels as flattening will, and counts what it would copy."""

    def __init__(self, file: Path, text: str) -> None:
        self.files: dict[Path, dict[str, Part]] = {}
        self.submodels = self.copied = 0
        self._read(file, text)

    def _read(self, file: Path, text: str) -> None:
        self.files[file] = _Scan(text).parts
        for part in self.files[file].values():
            if part.external:
                with located(f"line {part.line}: {quoted(part.external[0])}"):
                    if (other := _local(part.external[0], file)) not in self.files:
                        if len(self.files) > MAX_FILES:
                            raise ModelError(f"The model is spread over more than {MAX_FILES} files.")
                        self._read(other, read_text(other))

    def instantiate(self, file: Path, name: str, within: tuple[int, ...]) -> None:
        if (part := self.files[file].get(name)) is None:
            return  # libsbml words this error
        if within:
            self.submodels += 1
            self.copied += part.elements
        if id(part) in within:
            raise ModelError(f"line {part.line}: The model {quoted(name or file.name)} contains itself.")
        if self.submodels > MAX_SUBMODELS or self.copied > MAX_COPIED or len(within) > MAX_SUBMODEL_NESTING:
            raise ModelError(
                f"line {part.line}: The limits are {MAX_SUBMODELS:,} submodels, {MAX_SUBMODEL_NESTING} deep, "
                f"of {MAX_COPIED:,} elements in all. Flatten the model first."
            )
        if part.external:
            self.instantiate(_local(part.external[0], file), part.external[1], (*within, id(part)))
        for submodel in part.submodels:
            self.instantiate(file, submodel, (*within, id(part)))


def _local(source: str, referrer: Path) -> Path:
    found = re.fullmatch(r"(?:file:(?://(?=/))?)?((?!//)[^:?]*)", source)
    if not found or not (file := referrer.parent / found[1]).is_file():
        raise ModelError(
            "An external model must be a local file. Copy it beside this one, and name it there."
        )
    return file.resolve()
