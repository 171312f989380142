import math
from contextlib import suppress

import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from support.meaning import channels, value

import saltus as sl


def test_sir_has_its_rates_and_changes():
    model = sl.parse("S + I -> 2 I, k=3e-4; I -> R, k=gamma", S=999, I=2, gamma=0.1)
    assert channels(model) == {
        "jump_0": (pytest.approx(3e-4 * 999 * 2), {"S": -1, "I": 1}),
        "jump_1": (0.2, {"I": -1, "R": 1}),
    }
    assert {name: (symbol.kind, symbol.value) for name, symbol in model.symbols.items()} == {
        "S": ("species", 999),
        "I": ("species", 2),
        "R": ("species", 0),
        "gamma": ("parameter", 0.1),
    }


@pytest.mark.parametrize(
    "text",
    [
        "2 A -> 0, k=1",
        "2A->,k=1",
        "2*A --> ∅, k = 1;",
        "A + A → 0, k=1,",
        "\ufeff# pairs; they vanish\r\n\r\n\t2 * A -> 0, k=1  # here\r\n",
        "2 A -> 0, rate=A * (A - 1) / 2",
        "2 A -> 0, k=max(1, -1)",
    ],
)
def test_spellings_of_one_reaction_agree(text):
    assert channels(sl.parse(text, A=5)) == {"jump_0": (10, {"A": -2})}


def test_a_coefficient_is_never_read_as_an_exponent():
    assert channels(sl.parse("-> 2E1, k=1")) == {"jump_0": (1, {"E1": 2})}


def test_a_reversible_reaction_is_two_named_jumps():
    model = sl.parse("bind: A + B <-> C, k=(2 * (1 + 1), min(3, 4))", A=2, B=5, C=7)
    assert channels(model) == {
        "bind": (40, {"A": -1, "B": -1, "C": 1}),
        "bind_reverse": (21, {"A": 1, "B": 1, "C": -1}),
    }


def test_rates_read_time_species_and_parameters():
    model = sl.parse("0 -> M, rate=λ * (1 + sin(t)) / (1 + M^2), delay=2 * λ", M=3, λ=5)
    assert channels(model, t=1.0)["jump_0"][0] == pytest.approx(0.5 * (1 + math.sin(1)))
    assert value(model["jump_0"].delay, model.with_values(λ=4)) == 8


def test_data_arrays_give_a_channel_an_element():
    ages = {"age": ["young", "old"]}
    model = sl.parse("I -> R, k=g", I=xr.DataArray([5, 6], ages), g=xr.DataArray([0.1, 0.2], ages))
    assert model["jump_0"].axes["age"].labels.tolist() == ages["age"]
    assert model["I"].value.tolist() == [5, 6]


def test_a_keyword_may_be_a_symbol_or_an_expression():
    beta = sl.parameters(beta=2.0)
    model = sl.parse("A -> 0, k=beta * twice", A=1, beta=beta, twice=2 * beta)
    assert channels(model.with_values(beta=3))["jump_0"][0] == 18


@pytest.mark.parametrize(
    ("text", "values", "message"),
    [
        ("# nothing", {}, "no reaction"),
        ("A -> B, k=1\nB -> C, k=bta", {"beta": 1}, "Line 2.*'bta'. Did you mean 'beta'"),
        ("Sus -> B, k=1", {"sus": 1}, "'sus'. Did you mean 'Sus'"),
        ("A -> B", {}, "Line 1.*exactly one of k="),
        ("A -> B, k=1, rate=1", {}, "Line 1.*exactly one of k="),
        ("A -> B, k=1, k=2", {}, "Line 1.*given twice"),
        ("A -> B, 0.1", {}, "Line 1.*needs k="),
        ("A -> B, k=0,5", {}, "Line 1.*'5' needs k="),
        ("A -> B, rat=1", {}, "Line 1.*Did you mean 'rate'"),
        ("A = B, k=1", {}, "Line 1.*one arrow"),
        ("A -> B -> C, k=1", {}, "Line 1.*one arrow"),
        ("1.5 A -> B, k=1", {}, "Line 1.*'1.5 A' is not a species"),
        ("A + -> B, k=1", {}, "Line 1.*'' is not a species"),
        ("9" * 5000 + "A -> B, k=1", {}, "Line 1.*whole number"),
        ("A <-> B, k=1", {}, r"Line 1.*k=\(forward, back\)"),
        ("A -> B, k=(1, 2)", {}, "Line 1.*has ','"),
        ("r: A -> B, k=1\n\nr: B -> A, k=1", {}, "Line 3.*Two reactions are named 'r'"),
        ("A -> t, k=1", {}, "Line 1.*'t' is reserved"),
        ("A -> B, k=t", {"t": 1}, "'t' is reserved"),
        ("A -> B, k=1", {"A": 0.5}, "A cannot be 0.5"),
        ("A -> B, k=c", {"c": "fast"}, "must be a real number"),
    ],
    ids=lambda part: str(part)[:20],
)
def test_a_mistake_is_refused_with_its_line_and_cause(text, values, message):
    with pytest.raises(sl.ModelError, match=message):
        sl.parse(text, **values)


PIECES = st.sampled_from(
    ["A", "B", "0", "2", " ", "+", "*", "->", "<->", ",", "k=", "(", ")", ";", "\n", ":"]
)


@pytest.mark.filterwarnings("ignore:k=")
@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.integers(0, 50), st.integers(0, 4), st.lists(PIECES | st.characters(), max_size=4))
def test_any_edit_gives_a_model_or_a_model_error(at, cut, pieces):
    text = "r: A + 2 B <-> 0, k=(1, t)\n-> A, rate=B, delay=1"
    with suppress(sl.ModelError):
        assert sl.parse(text[:at] + "".join(pieces) + text[at + cut :]).rules


@pytest.mark.parametrize("nothing", ["Ø", "ø", "⌀", "null", "NULL", "None", "nil"])
def test_a_name_for_nothing_is_no_species(nothing):
    model = sl.parse(f"{nothing} -> X, k=5; X -> {nothing}, k=1")
    assert [repr(rule) for rule in model.rules.values()] == ["0 -> X, k=5", "X -> 0, k=1"]


@pytest.mark.parametrize(
    ("text", "message", "keyword"),
    [
        ("φ -> X, k=1", "could be nothing", "φ"),
        ("X <-> Empty, k=(1, 1)", "could be nothing", "Empty"),
        ("Trp -> 5HT, k=1; 5HT -> 0, k=1", "Line 1.*could be 5 of HT, or one species", "HT"),
        ("BPG -> 3PG, k=1; 3PG -> 2PG, k=1; 2PG -> PEP, k=1", "'3PG' could be 3 of PG", "PG"),
        ("A -> 80S, k=1", "'80S' could be 80 of S", "S"),
        ("14C -> N, k=1", "'14C' could be 14 of C", "C"),
        ("O -> X, k=1", "could be nothing", "O"),
        ("O -> X, k=1; X -> O, k=1", "could be nothing", "O"),
        ("_ -> X, k=1", "could be nothing", "_"),
        ("X <-> NA, k=(1, 1)", "could be nothing", "NA"),
    ],
)
def test_an_ambiguous_side_needs_a_keyword(text, message, keyword):
    with pytest.raises(sl.ModelError, match=message):
        sl.parse(text)
    assert sl.parse(text, **{keyword: 0})[keyword].kind == "species"


@pytest.mark.parametrize("values", [{}, {"S": 1}])
def test_subunits_are_not_multiples(values):
    with pytest.raises(sl.ModelError, match="'40S' could be 40 of S"):
        sl.parse("40S + 60S -> 80S, k=1", **values)


@pytest.mark.parametrize(
    ("text", "values", "last"),
    [
        ("2A -> 3A, k=1", {}, "2 A -> 3 A"),
        ("G -> G + 50P, k=1", {"G": 1}, "G -> G + 50 P"),
        ("2NO2 -> N2O4, k=1", {"NO2": 9}, "2 NO2 -> N2O4"),
        ("O -> X, k=1; O2 -> 2O, k=1", {"O2": 9}, "O2 -> 2 O"),
        ("C <-> O, k=(1, 1)", {"C": 9}, "O -> C"),
        ("O + O2 -> O3, k=1", {}, "O + O2 -> O3"),
    ],
)
def test_ordinary_networks_are_not_ambiguous(text, values, last):
    *_, rule = sl.parse(text, **values).rules.values()
    assert repr(rule) == f"{last}, k=1"


def test_a_joined_number_counts_a_species_that_is_plain():
    model = sl.parse("null -> 2B + 3ATP, k=1; ATP -> 0, k=1", null=1)
    assert repr(model["jump_0"]) == "null -> 2 B + 3 ATP, k=1"


def test_names_are_normalised_as_keywords_are():
    model = sl.parse("µM -> 0, k=µ", µ=5, µM=2).with_values(µ=7)
    assert [model.value(symbol) for symbol in model.symbols.values()] == [2, 7]
