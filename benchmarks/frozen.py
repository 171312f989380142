"""Hashes of seeded paths, for every method and feature: `python -m benchmarks.frozen [part of a name ...]`.

Only the public interface is used, so PYTHONPATH can choose any revision. A change that should leave paths
alone leaves every line alone. Hashes can differ between machines, as their mathematical libraries do.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import saltus as sl
from saltus import t
from saltus.thinning import NumpyThinningSampler, solve_thinning

AGGREGATORS = "direct", "frm", "nrm", "sorting_direct", "direct_cr", "rssa", "rssa_cr"
AGGREGATORS += "coevolve", "factored", "local"
STEPPERS = "auto", "taylor", "dopri5", "dop853", "radau"
Case = Callable[[], list[Any]]

S, I, R = sl.species(S=190, I=10, R=0)
beta = sl.parameters(beta=0.01)
u, v = sl.variables(u=1.0, v=0.5)


def sirs(*more: Any, season: Any = 1, **named: Any) -> sl.Model:
    infect, recover = sl.Jump(S + I >> 2 * I, k=beta * season), sl.Jump(I >> R, k=0.5)
    return sl.Model(sl.Jump(R >> S, k=0.3), *more, infect=infect, recover=recover, **named)


def seasonal(*more: Any) -> sl.Model:
    return sirs(*more, season=1 + 0.5 * np.cos(t))


def lattice() -> sl.Model:
    U = sl.species(U=np.full((6, 6), 3), dims=("x", "y"))
    hops = [sl.Jump(U >> U.roll({dim: step}), k=1) for dim in ("x", "y") for step in (-1, 1)]
    return sl.Model(hops, sl.Jump(2 * U >> U, k=0.1), sl.Jump(0 >> U, rate=0.5))


def pools() -> sl.Model:
    N = sl.species(N=np.zeros(60), dims="cell")
    return sl.Model(sl.Jump(0 >> N, rate=sl.constant(np.arange(60.0) % 7, "cell") * t))


def hawkes() -> sl.Model:
    h = sl.variables(h=[0.0, 1.0], dims="node")
    alpha = sl.constant([[0.5, 0.9], [0.3, 0.2]], ("node", "source"))
    return sl.Model(sl.ODE(h, -2 * h), sl.Jump({h: h + alpha}, rate=(2 + h).rename(node="source")))


def hybrid() -> sl.Model:
    """Jumps and an event that read and change an oscillator."""
    return sl.Model(
        sl.ODE(u, v),
        sl.ODE(v, (1 - u * u) * v - u),
        sl.Jump({v: v + 0.1, R: R + 1}, rate=1 + u * u),
        sl.Event(u < -1, {v: v / 2}),
    )


def contest() -> sl.Model:
    """Events of one instant, whose order shows in `v`."""
    return sirs([sl.Event(every=1, effect={v: 2 * v + n}, priority=n * (I - 80)) for n in range(3)])


def diffusion(drift: Any, noise: Any) -> sl.Model:
    return sl.Model(sl.SDE(u, drift=drift, diffusion=noise), sl.Jump(0 >> R, rate=1 + u * u))


def heston() -> sl.Model:
    first, second = sl.wiener(correlation=-0.7)
    return sl.Model(
        sl.SDE(u, diffusion=np.sqrt(v) * u, noise=first),
        sl.SDE(v, drift=1.5 * (0.4 - v), diffusion=0.5 * np.sqrt(v), noise=second),
    )


def merton() -> sl.Model:
    crash = sl.Jump({u: u * sl.random.lognormal(-0.1, 0.15)}, rate=1)
    return sl.Model(sl.SDE(u, drift=0.05 * u, diffusion=0.2 * u), crash)


def solved(model: sl.Model, expected: str | None = None, **options: Any) -> Case:
    """A case that hashes a whole result. It fails unless it is run by the `expected` method."""

    def case() -> list[Any]:
        result = sl.solve(model, (0, 5), **{"paths": 3, "seed": 1, "workers": 1, "progress": False} | options)
        if expected not in (None, result.attrs["method"]):
            raise RuntimeError(f"This case is for {expected}, but {result.attrs['method']} ran it.")
        arrays = (result[name].values for name in sorted(result.variables))
        return [array for array in arrays if array.dtype.kind in "biuf"]

    return case


def stepped(model: sl.Model, twin: Callable[[sl.Integrator], sl.Integrator] | None = None) -> list[Any]:
    """Step a path, assign to it, and go on with it or with its `twin`."""
    path, seen = sl.Integrator(model, seed=1), []

    def look() -> None:
        seen.append([path.t, path.n_jumps, *(path[name] for name in "SIRuv" if name in model)])

    for _ in range(5):
        path.step()
        look()
    path["R"] = 7
    path.advance(path.t + 1)
    path = twin(path) if twin else path
    path.advance(path.t + 3)
    look()
    return seen


def thinned_arrays() -> list[Any]:
    def propensity(time: float, state: Any) -> Any:
        return np.full(state.shape, 2 * time)

    start, times, sampler = np.zeros((1, 20)), np.linspace(0, 1, 11), NumpyThinningSampler(1)
    return [solve_thinning(propensity, [[1]], start, times, rate_bound=40, sampler=sampler)]


def vaccinate(path: sl.Integrator) -> None:
    path["S"] = path["S"] // 2


def jump_cases() -> Iterator[tuple[str, Case]]:
    for method in AGGREGATORS:
        yield method, solved(lattice(), method=method)
        yield f"{method}/thinning", solved(seasonal(), method=method)
    yield "pooled", solved(pools(), "pooled")
    yield "branching", solved(hawkes(), "branching")
    yield "leaping/adaptive", solved(sirs().with_values(S=10**5, beta=2e-5), method="tau_leap")
    yield "leaping/fixed", solved(seasonal(), method=sl.methods.TauLeap(tau=0.05))
    yield "total_bound", solved(seasonal(), method=sl.methods.Thinning(rate_bound=500))
    yield "total_bound/arrays", thinned_arrays
    yield "lanes", solved(sirs(), "direct", paths=40)
    yield "own_bound", solved(sirs(sl.Jump(0 >> R, rate=t, bound=sl.Bound(t + 1, lower=t, window=1))))
    yield "closed_form", solved(sirs(sl.ODE(u, -u), sl.Jump({u: u + 1}, rate=1 + np.sqrt(u))))
    yield "external", solved(sirs(sl.Jump(0 >> R, rate=sl.external(np.cbrt, S))))
    for name in ("vr_direct", "vr_frm"):
        yield name, solved(seasonal(), variable_rate=name)
        yield f"{name}/ode", solved(hybrid(), variable_rate=name)


def event_cases() -> Iterator[tuple[str, Case]]:
    lockdown = sl.Event(I > 60, {beta: beta / 3}, delay=0.5, once=True)
    yield (
        "events",
        solved(sirs(lockdown, sl.Event(at=[1, 2], effect={S: S + 9}), sl.Event(R > 99, stop=True))),
    )
    yield "events/located", solved(sirs(sl.Event(np.sin(3 * t) > I / 200, {v: t})))
    yield "events/priorities", solved(contest())
    yield "events/callbacks", solved(sirs(), callbacks=sl.Callback(vaccinate, every=1))
    yield "delays", solved(sirs(sl.Jump(I >> R, k=0.3, delay=sl.random.gamma(2, 0.5))))
    burst = {S: S + sl.random.poisson(3), R: sl.random.binomial(R, 0.9), v: sl.random.normal(v, 1)}
    yield "draws", solved(sirs(sl.Jump(burst, rate=2)))


def equation_cases() -> Iterator[tuple[str, Case]]:
    for stepper in STEPPERS:
        yield f"ode/{stepper}", solved(hybrid(), stepper=stepper)
    kick = sl.Jump({u: u + 1}, rate=1 + v * v)
    yield "ode/stiff", solved(sl.Model(sl.ODE(u, -u * v), sl.ODE(v, 1e5 * (u - v * v)), kick))
    yield "ode/forced", solved(sl.Model(sl.ODE(u, sl.where(t % 1 < 0.3, 1, 0) + np.sin(5 * t) - u * u)))
    yield "dae", solved(sl.Model(sl.ODE(u, -v), sl.Algebraic(v, (u - v) * (3 - v) - v), kick))
    yield "dde", solved(sl.Model(sl.ODE(u, u * (1 - sl.lag(u, 1.0, history=0.5))), kick))
    yield "dde/counts", solved(sirs(sl.Jump(0 >> S, rate=sl.lag(I, 1) / 9)))
    yield "sde/brownian", solved(diffusion(0.1, 0.5))
    yield "sde/geometric", solved(diffusion(0.05 * u, 0.2 * u))
    yield "sde/reverting", solved(diffusion(1 - u, 0.5))
    yield "sde/general", solved(diffusion(u - u**3, 0.5))
    yield "sde/correlated", solved(heston())
    yield "sde/event", solved(sl.Model(sl.SDE(u, diffusion=1), sl.Event(abs(u) > 1.5, {u: 0, R: R + 1})))
    yield "sde/jump_to_jump", solved(merton())


def interface_cases() -> Iterator[tuple[str, Case]]:
    yield "record", solved(seasonal(), record={"infect": [I], "recover": []})
    yield "every_jump", solved(sirs(), t_eval="jumps", paths=None)
    yield "sweep", solved(sirs(), sweep={"beta": [0.005, 0.01], "I": [1, 10]})
    yield "sweep/paired", solved(seasonal(), sweep={"beta": [0.005, 0.01]}, paired=True)
    yield "summary", solved(sirs(), paths=40, summary=("mean", "var", 0.9), workers=2)
    twins = {
        "steps": None,
        "copy": sl.Integrator.copy,
        "reseeded": partial(sl.Integrator.copy, seed=2),
        "pickled": lambda path: pickle.loads(pickle.dumps(path)),
    }
    for kind, model in (("jumps", seasonal()), ("ode", hybrid()), ("sde", diffusion(u - u**3, 0.5))):
        yield from (
            (f"integrator/{kind}/{name}", partial(stepped, model, twin)) for name, twin in twins.items()
        )


def digest(arrays: list[Any]) -> str:
    """Of the numbers and shapes alone, with one spelling of NaN."""
    found = hashlib.sha256()
    for array in (np.asarray(each, float) for each in arrays):
        found.update(repr(array.shape).encode() + np.where(np.isnan(array), np.nan, array).tobytes())
    return found.hexdigest()[:16]


if __name__ == "__main__":
    for cases in (jump_cases, event_cases, equation_cases, interface_cases):
        for name, case in cases():
            if any(part in name for part in sys.argv[1:] or [""]):
                print(f"{name:28}{digest(case())}", flush=True)
