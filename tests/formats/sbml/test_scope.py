import pytest
from support.sbml_files import load, sbml

import saltus as sl


@pytest.mark.parametrize(
    ("source", "early"),
    [
        ("x = 2; y := delay(rateOf(x), 1)", 0),
        ("x = 2; r := rateOf(x); y := delay(r + 3, 1) - 3", 0),
        ("x = 2 + 5 * time; y := delay(rateOf(x), 1)", 5),
    ],
)
def test_a_rate_before_the_start_is_that_of_the_past(tmp_path, source, early):
    model = load(tmp_path, sbml(f"x' = 3; {source}"))
    assert sl.solve(model, (0, 2), t_eval=[0.5, 1.5], save="y").y.values.tolist() == [early, 3]


def test_a_trigger_that_is_refused_late_names_its_place(tmp_path):
    model = load(tmp_path, "x = 0; y = 0; x' = 1; E1: at x == 2: y = 1")
    with pytest.raises(sl.ModelError, match=r"model\.xml: line \d+: event 'E1': The condition x == 2"):
        sl.solve(model, (0, 3))
