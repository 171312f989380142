"""What fires a path's jumps: an aggregator, or one of the methods that stand in for it."""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from saltus.errors import ModelError
from saltus.jit.native import bind
from saltus.kernels.core.actions import perform
from saltus.kernels.leaping import poisson
from saltus.kernels.ode import STEPPERS
from saltus.kernels.ssa import AGGREGATORS, hawkes, pooled
from saltus.kernels.ssa.sites import by_owner
from saltus.kernels.state.codes import Family
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import READ, SPECIES
from saltus.lowering.derived import per_program
from saltus.lowering.pools import MAX_POOLS, pools
from saltus.lowering.program import Program
from saltus.methods import TauLeap, Thinning
from saltus.model.rules import Jump
from saltus.simulation import options, thinner

if TYPE_CHECKING:
    from saltus.simulation.plan import Plan

SPECIAL = "branching", "pooled"  # each is for one kind of model
MAX_DIRECT = 32  # channels; `factored` is quicker from 16 without lanes, and from 40 with them
MIN_SITES = 10_000  # from which `factored` waits for memory
MAX_LOCAL = 32  # channels of a site, or sites that read a slot
MIN_ALIKE = 16  # channels, for each distance from a site to a slot that it changes


class Engine(NamedTuple):
    state: Callable[["Plan"], Any]
    link: Callable[["Plan", Path], None]  # sets `path.jump`
    encloses: bool = False  # needs interval bounds on coefficients
    perform: Callable[[Path, int], None] = perform
    summary: str = ""  # for those that "auto" may choose


def named(method: Any) -> tuple[str, Any]:
    """A user's `method` as its name, and its options if it has any."""
    if isinstance(method, Thinning | TauLeap):
        return "total_bound" if isinstance(method, Thinning) else "tau_leap", method
    if isinstance(method, str) and method in STEPPERS.keys() - {"auto"}:
        raise ModelError(f"method= chooses how jumps are drawn. For the equations, use stepper={method!r}.")
    name = options.one_of("method", method, ("auto", *AGGREGATORS, *SPECIAL, "tau_leap"))
    return name, TauLeap() if name == "tau_leap" else None


def resolved(name: str, program: Program) -> str:
    """The method that a name stands for in this Program."""
    if name != "auto" and name not in SPECIAL:
        return name
    method = automatic_method(program)[0]
    if name not in ("auto", method):
        raise ModelError(f'method={name!r} runs only where "auto" would choose it. Here that is {method!r}.')
    return method


def automatic_method(program: Program) -> tuple[str, str]:
    """A method, and the reason for it. It rests on the model alone, so it is the same for every call."""
    if program.excitation:
        return "branching", "every rate is linear in one decaying variable, which jumps only add to"
    if program.channels.size <= MAX_DIRECT:
        return "direct", f"with at most {MAX_DIRECT} channels, that costs less than tracking what changed"
    if pools(program):
        return "pooled", f"the rates keep their proportions within at most {MAX_POOLS} pools"
    if _is_large_and_local(program):
        return "local", f"with {MIN_SITES:,} or more sites that are alike, it waits least for memory"
    return "factored", f"with more than {MAX_DIRECT} channels, it pays to leave most rates alone at each jump"


def _pooled(plan: "Plan") -> pooled.Pooled:
    found = pools(plan.program)
    assert found is not None  # `resolved` has seen to that
    return pooled.build(found)


def _link_pooled(plan: "Plan", path: Path) -> None:
    path.jump = bind(pooled.jump)
    if path.has_events:
        path.bounds.pooled = 1


@per_program
def _is_large_and_local(program: Program) -> bool:
    """Whether sites are many and alike, and no jump changes many rates. Observers' slots are left out."""
    cells, channels, actions = program.cells, program.channels, program.actions
    if channels.size < MIN_SITES:
        return False
    site, _, readers = by_owner(cells, channels)
    owned, busy = np.bincount(site), (cells.flags & SPECIES > 0) | (cells.family != Family.GIVEN)
    busy[actions.targets.items[: actions.targets.start[channels.size]]] = True
    crowd = max(owned.max(), readers.lengths()[busy].max(initial=0))
    if np.count_nonzero(owned) < MIN_SITES or crowd > MAX_LOCAL:
        return False
    changed = actions.changes.items[: actions.changes.start[channels.size]]
    distances = changed - np.repeat(site, actions.changes.lengths()[: channels.size])
    distances = distances[cells.flags[changed] & READ > 0]
    distinct = int(np.count_nonzero(np.bincount(distances - distances.min(initial=0))))
    return distinct * MIN_ALIKE <= len(site)


@per_program
def _first_state(program: Program, name: str) -> Any:
    return AGGREGATORS[name].build(program.cells, program.channels, program.actions)


def _aggregator(name: str) -> Engine:
    def state(plan: "Plan") -> Any:
        return copy.deepcopy(_first_state(plan.program, name))

    method = AGGREGATORS[name]
    return Engine(state, _jumping_by(method.jump), method.encloses, summary=method.summary)


def _jumping_by(jump: Callable[[Path, Any], None]) -> Callable[["Plan", Path], None]:
    return lambda plan, path: setattr(path, "jump", bind(jump))


def _leaping(plan: "Plan") -> poisson.Leaping:
    program, method = plan.program, plan.options
    for name, _ in program.request.record:
        if isinstance(plan.model.rules[name], Jump):
            raise ModelError(
                f"Leaping has no firing times to record for {name!r}. Use an exact method, or save "
                f"model[{name!r}].count."
            )
    return poisson.build(program.cells, program.channels, program.actions, method.tau or 0.0, method.epsilon)


ENGINES = {name: _aggregator(name) for name in AGGREGATORS} | {
    "branching": Engine(
        lambda plan: hawkes.build(plan.program.excitation, plan.program.channels.size),
        _jumping_by(hawkes.jump),
        perform=hawkes.perform_and_kick,
        summary="each jump draws its offspring",
    ),
    "pooled": Engine(
        _pooled,
        _link_pooled,
        summary="the direct method over pools of channels",
    ),
    "tau_leap": Engine(_leaping, _jumping_by(poisson.jump)),
    "total_bound": Engine(
        lambda plan: thinner.build(plan.program, plan.options, plan.stops),
        lambda plan, path: thinner.link(path, plan.model, plan.options),
    ),
}
