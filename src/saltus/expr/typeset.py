"""Names, numbers and lists as LaTeX that MathJax and KaTeX read alike.

Names are set in mathematical mode, since the two escape text differently. Commands that they define as
macros are used sparingly, since both limit how many a formula may expand.
"""

import math
import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

MAX_NAME = 200  # characters
MAX_LISTED = 6
ELLIPSIS = r"\ldots "
GAP = r", \quad "

_LETTERS = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon "
    "phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_GREEK = {name: rf"\{name} " for name in _LETTERS.split()}
_CHARACTERS = {
    **{special: "\\" + special for special in "_%$#&{} "},
    **{special: rf"\text{{{special}}}" for special in "-'\"`"},
    "\\": r"\backslash ",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    **dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.values(), strict=True)),
}


def word(text: object) -> str:
    """Any text, upright and literal."""
    text = unicodedata.normalize("NFC", str(text))
    tail = ELLIPSIS * (len(text) > MAX_NAME)
    return rf"\mathrm{{{''.join(map(_character, text[:MAX_NAME]))}{tail}}}"


def _character(character: str) -> str:
    if character in _CHARACTERS:
        return _CHARACTERS[character]
    if not character.isprintable() or unicodedata.category(character).startswith("M"):
        return "{?}"
    if character.isascii():
        return character if character.isalnum() else f"{{{character}}}"
    return rf"\text{{{character}}}"


def name(text: str, indices: Iterable[str] = ()) -> str:
    """A letter, or a Greek letter's name, is set as that letter, and what follows its `_` as a subscript."""
    head, mark, tail = text.partition("_")
    letter = head if re.fullmatch("[A-Za-z]", head) else _GREEK.get(head)
    if letter is None or text == "t" or (mark and not tail):  # an italic t is time
        letter, tail = word(text), ""
    below = "; ".join(filter(None, [tail and word(tail), ", ".join(indices)]))
    return f"{letter}_{{{below}}}" if below else letter


def number(value: float) -> str:
    """A number to six digits, though whole numbers keep up to nine."""
    if not math.isfinite(value):
        return word("NaN") if math.isnan(value) else "-" * (value < 0) + r"\infty "
    if value / math.pi in (1, 2, 4):
        return rf"{value / math.pi:g} \pi ".removeprefix("1 ")
    whole = float(value).is_integer() and abs(value) < 1e9
    digits, _, exponent = (f"{value:.0f}" if whole else f"{value:.6g}").partition("e")
    return rf"{digits} \times 10^{{{int(exponent)}}}".removeprefix(r"1 \times ") if exponent else digits


def listing(items: Iterable[str], count: int) -> str:
    """The first few of `count` items."""
    return ", ".join([*islice(items, MAX_LISTED), *[ELLIPSIS] * (count > MAX_LISTED)])


def index(dim: str) -> str:
    return name(dim) if "_" not in dim else word(dim)


def inline(formula: str) -> str:
    return rf"$\displaystyle {formula}$"
