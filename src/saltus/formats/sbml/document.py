"""From text to one flat libsbml model."""

import re
from pathlib import Path

import libsbml

from saltus.errors import ModelError
from saltus.formats.places import MAX_MESSAGE
from saltus.formats.sbml.screening import screened

PACKAGES = ("comp", "distrib", "l3v2extendedmath")
DESCRIPTIVE = ("layout", "render", "groups")
# libsbml's numbers for faults in metaids, SBO terms, annotations and notes, none of which has an effect.
HARMLESS = frozenset({*range(10307, 10310), *range(10401, 10405), *range(10801, 10806)})
# libsbml files some faults in those packages, which COPASI's diagrams have, under the core.
_IN_DESCRIPTIVE = re.compile(rf"[Pp]ackage '?({'|'.join(DESCRIPTIVE)})")


def read_document(text: str, file: Path) -> libsbml.SBMLDocument:
    """A checked, flat document. It owns every object that is read from it, so it must outlive them."""
    document = libsbml.readSBMLFromString(screened(text, file))
    _check_packages(document)
    _check_errors(document)
    if document.getModel() is None:
        raise ModelError(f"line {document.getLine()}: The file has no model element.")
    if document.isPackageEnabled("comp"):
        _flatten(document, file)
    if document.getLevel() == 1 and not document.setLevelAndVersion(2, 4, False):
        raise ModelError("libsbml cannot convert this Level 1 file. Save it as Level 2 or 3.")
    return document


def _check_packages(document: libsbml.SBMLDocument) -> None:
    spaces = document.getNamespaces()
    if spaces is None or document.getLevel() < 3:
        return
    for uri in map(spaces.getURI, range(spaces.getLength())):
        if uri.startswith("http://www.sbml.org/sbml/level3/") and not uri.endswith("/core"):
            name = uri.split("/")[-2]
            if name not in PACKAGES and (
                document.getPackageRequired(uri) or (name == "fbc" and _is_fbc(document))
            ):
                raise ModelError(
                    f"line {document.getLine()}: The SBML package {name!r} is not supported. "
                    "Only comp and distrib are."
                )


def _is_fbc(document: libsbml.SBMLDocument) -> bool:
    plugin = document.getModel() and document.getModel().getPlugin("fbc")
    return bool(plugin and plugin.getNumObjectives())


def _check_errors(document: libsbml.SBMLDocument) -> None:
    for error in map(document.getError, range(document.getNumErrors())):
        if not (error.isError() or error.isFatal()) or error.getErrorId() in HARMLESS:
            continue
        if error.getPackage() not in DESCRIPTIVE and not _IN_DESCRIPTIVE.search(error.getMessage()):
            # The rule in general comes first, then its place in the specification, then this breach of it.
            detail = " ".join(error.getMessage().strip().rpartition("\n")[2].split())
            detail = "" if detail.startswith("Reference:") else f" {detail[:MAX_MESSAGE]}"
            raise ModelError(
                f"line {max(error.getLine(), 1)}: {error.getShortMessage().rstrip('.')}.{detail}"
            )


def _flatten(document: libsbml.SBMLDocument, file: Path) -> None:
    document.setLocationURI(f"file:{file.resolve()}")
    options = libsbml.ConversionProperties()
    options.addOption("flatten comp", True)
    options.addOption("performValidation", False)
    options.addOption("stripUnflattenablePackages", False)
    options.addOption("abortIfUnflattenable", "none")
    if document.convert(options) != libsbml.LIBSBML_OPERATION_SUCCESS:
        _check_errors(document)
        raise ModelError(f"line {document.getLine()}: libsbml cannot flatten the submodels.")
