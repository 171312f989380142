"""Where in Antimony source something is, since its translation keeps no lines."""

import re
from collections.abc import Iterable
from typing import Any

from saltus.formats.places import MAX_MESSAGE, quoted

IGNORED = re.compile(r'```.*?(?:```|\Z)|/\*.*?(?:\*/|\Z)|(?:#|//)[^\n]*|"[^"\n]*"', re.DOTALL)
_PLACE = re.compile(r"Error in model string, line (\d+):\s*|line \d+: ")
# What Antimony calls the nth reaction or event that has no name, and how such a statement is known.
_UNNAMED = {"_J": re.compile(r"[-=]>"), "_E": re.compile(r"\bat\b")}
_NAMED = re.compile(r"\s*[\w.]+\s*(in\s+[\w.]+\s*)?:(?!=)")


def code_of(text: str) -> str:
    """The source without its comments and strings, but with the same lines."""
    return IGNORED.sub(lambda found: "\n" * found[0].count("\n"), text)


class Lines:
    def __init__(self, text: str) -> None:
        self._lines = dict(enumerate(code_of(text).split("\n"), 1))

    def of_element(self, element: Any) -> int:
        while element is not None and not element.getId():
            element = element.getParentSBMLObject()
        return self._of_ids([] if element is None else [element.getId()]) or 1

    def placed(self, message: str) -> str:
        """A message of Antimony's, or one about its translation, with the line of the source.

        Antimony blames the model's last line for whatever it finds once it has read the whole.
        """
        place = _PLACE.match(message)
        line, message = (int(place[1] or 0), message[place.end() :]) if place else (0, message)
        if "SBML error(s)" in message and (breach := re.search(r"^ (\S.*)", message, re.MULTILINE)):
            line, message = 0, breach[1]
        message, source = " ".join(message.split())[:MAX_MESSAGE], self._lines.get(line, "").strip()
        names = re.findall(r"'(\w+)'", message)
        if message.startswith("syntax error") and source:
            message += f", in {quoted(source)}."
            if "unexpected '='" in message:
                message += " The names of functions, such as gamma, are reserved."
        elif not any(name in source for name in names):
            line = self._of_ids(names) or line
        return f"line {line or 1}: {message}"

    def _of_ids(self, names: Iterable[str]) -> int | None:
        """The line that defines, or else first mentions, the first of these names that the source has."""
        statements = [(number, part) for number, line in self._lines.items() for part in line.split(";")]
        for name in names:
            if (sign := _UNNAMED.get(name[:2])) and name[2:].isdecimal():
                unnamed = [
                    number for number, part in statements if sign.search(part) and not _NAMED.match(part)
                ]
                if found := unnamed[int(name[2:]) :]:
                    return found[0]
            for cut in range(name.count("_") + 1):  # flattening puts the names of submodels before an id
                word = re.escape(name.split("_", cut)[-1] or name)
                for pattern in (rf"\b{word}\s*(:|'|=(?![=>]))", rf"\b{word}\b"):
                    if found := [number for number, part in statements if re.search(pattern, part)]:
                        return found[0]
        return None
