"""Packages that only some runs need."""

import importlib
from types import ModuleType

from saltus.errors import ModelError


def how_to_install(extra: str) -> str:
    return f'In saltus\'s source folder, run: pip install ".[{extra}]"'


def require(package: str, extra: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise ModelError(f"{purpose} needs the package {package}. {how_to_install(extra)}") from error
