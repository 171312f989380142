import pickle

import numpy as np
import pytest
import xarray as xr

import saltus as sl

A, B = sl.species(A=5, B=0)
k = sl.parameters(k=1.0)
ages = xr.DataArray([1, 2], {"age": ["young", "old"]})


def start(model, *names):
    ds = sl.solve(model, (0, 1), t_eval=[0], save=names)
    return [ds[name].values[0].tolist() for name in names]


def test_rules_are_named_and_replaced():
    model = sl.Model(
        sl.Jump(A >> B, k=k),
        (sl.Event(at=at) for at in (1, 2)),
        hop=[sl.Jump(B >> A, k=1), sl.Jump(B >> 0, k=1)],
    )
    assert list(model.rules) == ["jump_0", "event_0", "event_1", "hop_0", "hop_1"]
    birth = sl.Jump(0 >> A, k=1)
    other = model.with_rules(sl.Jump(A >> 0, k=1), jump_0=birth)
    assert other["jump_0"] is birth is not model["jump_0"]
    assert list(other.rules) == [*model.rules, "jump_1"]
    assert model["A"] is A and "k" in model and "k" not in other


def test_a_list_of_rules_replaces_all_that_had_its_name():
    first, second, third = (sl.Jump(A >> B, k=rate) for rate in (1, 2, 3))
    assert sl.Model(hop=[first, second]).with_rules(hop=[third]).rules == {"hop_0": third}
    assert sl.Model(hop=first).with_rules(hop=[second, third]).rules == {"hop_0": second, "hop_1": third}


def test_a_list_of_rules_does_not_take_the_name_of_an_unnamed_rule():
    first, second = (sl.Jump(A >> B, k=rate) for rate in (1, 2))
    assert sl.Model(first, jump=[second]).rules == {"jump_1": first, "jump_0": second}


def test_one_name_may_be_saved_by_default():
    assert sl.Model(A).with_outputs({"twice": 2 * A}, saved="twice").saved == ("twice",)


def test_an_event_with_numpy_flags_is_shown():
    assert repr(sl.Event(every=1, once=np.True_, stop=np.True_)) == "every 1, once: stop"


def test_definitions_follow_with_values():
    N, share = sl.parameters(N=100, share=0.1)
    I = sl.species(I=N * share)
    S, rate = sl.species(S=N - I), sl.parameters(rate=2 / N)
    model = sl.Model(sl.Jump(S + I >> 2 * I, k=rate))
    assert start(model, "S", "I", "rate") == [90, 10, 0.02]
    assert start(model.with_values({N: 50}), "S", "I", "rate") == [45, 5, 0.04]
    assert start(model.with_values(I=1, rate=3), "S", "I", "rate") == [99, 1, 3]
    assert start(model.with_values(I=1).with_values(I=N / 2, N=8), "S", "I") == [4, 4]
    assert start(model, "S", "I", "rate") == [90, 10, 0.02]
    with pytest.raises(sl.ModelError, match=r"S cannot be 4\.5"):
        start(model.with_values(N=5), "S")


def test_models_that_share_a_program_keep_their_own_values():
    U, gain = sl.species(U=ages), sl.parameters(gain=1.0)
    V = sl.variables(V=U * gain)
    model = sl.Model(V, sl.Event(at=1, effect={gain: 0, U: 0}))
    first, second = model.with_values(U=[5, 6], gain=2), model.with_values(U=7)
    assert first.derived is second.derived
    assert [start(each, "V") for each in (first, second, model, first)] == [
        [[10, 12]],
        [[7, 7]],
        [[1, 2]],
        [[10, 12]],
    ]


def test_values_are_copied_from_the_user():
    values = np.array([1.0, 2.0])
    model = sl.Model(sl.variables(v=values, dims="x"))
    changed = model.with_values(v=values)
    values[:] = 9
    assert start(model, "v") == start(changed, "v") == [[1, 2]]


def test_a_count_is_whole_but_for_rounding():
    assert start(sl.Model(sl.species(X=0.3 / 0.1)), "X") == [3]


def test_a_pickled_model_gives_the_same_paths():
    U = sl.species(U=ages * 10)
    hop = sl.Jump(U >> U.roll(age=1), k=k)
    burst = sl.Jump({A: A + sl.random.poisson(2)}, rate=1)
    model = sl.Model(hop, burst, sl.Event(hop.count.sum() >= 5, {k: 0})).with_values(k=2)
    ds = sl.solve(model, (0, 5), seed=1)
    xr.testing.assert_identical(sl.solve(pickle.loads(pickle.dumps(model)), (0, 5), seed=1), ds)


def test_k_that_holds_its_reactants_gets_a_warning():
    U = sl.species(U=ages)
    for change, rate in ((A + B >> 0, k * A * B), (U.sel(age="old") >> 0, k * U.sel(age="old"))):
        with pytest.warns(UserWarning, match="rate="):
            sl.Jump(change, k=rate)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: sl.species(X=2.5), r"X cannot be 2\.5.*sl\.variables"),
        (lambda: sl.species(X=ages - 2), r"X\[age='young'\] cannot be -1"),
        (lambda: sl.species(X=10**400), "X"),
        (lambda: sl.parameters(p=np.nan), "p cannot be nan"),
        (lambda: sl.parameters(p="1"), "real number"),
        (lambda: sl.Jump(A >> B), "exactly one"),
        (lambda: sl.Jump(A >> B, k=1, rate=1), "exactly one"),
        (lambda: sl.Jump("A -> B", k=1), ">>"),
        (lambda: sl.Jump(A - B >> 0, k=1), "dictionary"),
        (lambda: sl.Jump(k >> A, k=1), "cannot be a reactant"),
        (lambda: sl.Jump(0.5 * A >> B, k=1), "whole number"),
        (lambda: sl.Jump({A: 0.5}, rate=1), r"A cannot be 0\.5"),
        (lambda: sl.Jump({A + 1: 0}, rate=1), "Cannot assign"),
        (lambda: sl.Jump({A: sl.constant(ages)}, rate=1), "dimension 'age'"),
        (lambda: sl.Jump(A >> B, k=sl.random.uniform()), "store one in a variable"),
        (lambda: sl.Event(A > 1, at=1), "exactly one"),
        (lambda: sl.Event(every=0), "positive"),
        (lambda: sl.Event(every="7"), "positive"),
        (lambda: sl.Event(at=[np.nan]), "finite"),
        (lambda: sl.Event(at=1, values_at="triger"), "'trigger'"),
        (lambda: sl.Model(A, sl.species(A=1)), "Two different symbols"),
        (lambda: sl.Model(sl.species(time=1)), "time_"),
        (lambda: sl.Model(hop=[sl.Jump(A >> B, k=1)], hop_0=sl.Jump(B >> A, k=1)), "named 'hop_0'"),
        (lambda: sl.Model(A >> B), r"sl\.Jump"),
        (lambda: sl.Model(*[sl.Jump(A >> B, k=1)] * 2), "are one rule"),
        (lambda: sl.Model(sl.Event(sl.Jump(A >> B, k=1).count > 1)), "not in the model"),
        (lambda: sl.Model(k).with_values(K=2), "Did you mean 'k'"),
        (lambda: sl.Model(k).with_values(k=2 * k), "depends on itself"),
        (lambda: sl.Model(k).with_values(k=ages), "dimensions"),
        (lambda: sl.Model(k).with_values(k=10**400), "k"),
        (lambda: sl.Model(sl.species(U=ages)).with_values(U=ages[[0, 0]]), "each of those once"),
        (lambda: sl.Model(sl.species(U=ages)).with_values(U=[1, 2, 3]), "dimensions"),
        (lambda: sl.Model(k)["kk"], "Did you mean 'k'"),
    ],
)
def test_mistakes_name_the_remedy(mistake, message):
    with pytest.raises(sl.ModelError, match=message):
        mistake()
