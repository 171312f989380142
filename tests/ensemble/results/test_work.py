import numpy as np
import pytest
import xarray as xr

import saltus as sl

X, v = sl.species(X=20), sl.variables(v=1.0)
BIRTH_DEATH = sl.Jump(0 >> X, k=20), sl.Jump(X >> 0, k=1)
WAVE = sl.Jump(0 >> X, rate=1 + np.sin(sl.t))
HYBRID = sl.Model(sl.ODE(v, -(v**2)), sl.Jump({v: v + 1}, rate=v))
CANDIDATES = {"candidates", "accepted", "rejected", "acceptance_rate"}
STEPS = {"steps", "rhs_evaluations"}
KINDS = {
    "lanes": (sl.Model(BIRTH_DEATH), {}, CANDIDATES),
    "brackets": (sl.Model(BIRTH_DEATH), {"method": "factored"}, CANDIDATES),
    "leaps": (sl.Model(BIRTH_DEATH), {"method": sl.methods.TauLeap(0.1)}, {"leaps"}),
    "integral": (sl.Model(WAVE), {"variable_rate": "vr_direct"}, CANDIDATES | {"rate_evaluations"}),
    "hybrid": (HYBRID, {}, CANDIDATES | STEPS),
    "noise": (sl.Model(sl.SDE(v, drift=-(v**3), diffusion=1)), {}, CANDIDATES | {"noise_steps"}),
}
NAMES = set().union(*(names for _, _, names in KINDS.values()))


def work(model, span=(0, 5), **options):
    attrs = sl.solve(model, span, seed=1, **options).attrs
    return {name: attrs[name] for name in NAMES & attrs.keys()}


@pytest.mark.parametrize("kind", KINDS)
def test_work_is_the_sum_over_paths_however_they_are_run(kind):
    model, options, names = KINDS[kind]
    whole = work(model, paths=9, workers=1, **options)
    assert whole.keys() == names
    assert work(model, paths=9, workers=2, t_eval=[1], **options) == whole
    assert work(model, paths=9, summary="mean", block_size=2, **options) == whole
    alone = [work(model, paths=[path], **options) for path in range(9)]
    for name in names - {"acceptance_rate"}:
        assert whole[name] == sum(each[name] for each in alone)


def test_the_direct_method_rejects_nothing_and_brackets_do():
    ds = sl.solve(sl.Model(BIRTH_DEATH), (0, 5), paths=9, seed=1)
    assert ds.attrs["candidates"] == ds.attrs["accepted"] == ds.n_jumps.sum()
    assert ds.attrs["acceptance_rate"] == 1
    assert 0.5 < work(sl.Model(BIRTH_DEATH), paths=9, method="factored")["acceptance_rate"] < 1


@pytest.mark.parametrize("total", [False, True])
def test_candidates_come_at_the_rate_of_the_bound(total):
    model = sl.Model(sl.Jump(0 >> X, rate=WAVE.rate, bound=sl.Bound(4)))
    found = work(model, (0, 2000 * np.pi), method=sl.methods.Thinning(4) if total else "auto")
    expected = 4 * 2000 * np.pi
    assert abs(found["candidates"] - expected) < 4 * np.sqrt(expected)
    assert abs(found["acceptance_rate"] - 0.25) < 4 * np.sqrt(0.25 * 0.75 / expected)


def test_fixed_leaps_and_steps_are_counted():
    assert work(sl.Model(sl.Jump(0 >> X, k=1000)), paths=3, method=sl.methods.TauLeap(0.25)) == {"leaps": 60}
    found = work(sl.Model(sl.ODE(v, -(v**2))), stepper="dopri5", max_step=2**-7, rtol=1e-3)
    assert found["steps"] in (640, 641)  # one may begin at the end of the span
    assert found["rhs_evaluations"] == 1 + 7 * found["steps"]


def test_an_endless_span_has_no_count_of_steps():
    assert work(sl.Model(sl.ODE(v, np.sin(v))), (0, np.inf), t_eval=[1]).keys() == CANDIDATES


def test_work_survives_a_file_and_an_interrupted_store(tmp_path):
    pytest.importorskip("zarr")
    fuse = tmp_path / "fuse"

    def trip(it):
        if it.path == 4 and fuse.exists():
            raise KeyboardInterrupt

    options = {"paths": 6, "seed": 1, "block_size": 2, "callbacks": [sl.Callback(trip, at=[1])]}
    ds = sl.solve(HYBRID, (0, 5), **options)
    ds.to_netcdf(tmp_path / "run.nc")
    assert xr.load_dataset(tmp_path / "run.nc").attrs == ds.attrs
    fuse.touch()
    with pytest.raises(KeyboardInterrupt):
        sl.solve(HYBRID, (0, 5), store=tmp_path / "run.zarr", **options)
    fuse.unlink()
    resumed = sl.solve(HYBRID, (0, 5), store=tmp_path / "run.zarr", resume=True, **options)
    assert resumed.attrs.items() >= ds.attrs.items()
