"""Computing cells, and keeping the eager ones up to date.

A change spreads level by level, so each cell is computed once and never from stale inputs. A sum is
corrected by its term's change, and added up afresh when its rounding could matter: the cost of a change
is the number of cells that it reaches.
"""

from saltus.jit.hints import keep_compact
from saltus.jit.native import inline, outline
from saltus.kernels.core.dense import reading
from saltus.kernels.state.codes import Family
from saltus.kernels.state.path import NO_CHANNEL, Path
from saltus.kernels.state.tables import AFRESH, FINAL_SUM, READ, TIME
from saltus.numerics.arithmetic.maths import UNDECIDED
from saltus.numerics.containers.lists import Lists
from saltus.numerics.containers.running_sum import DRIFT_ALLOWED, ROUNDING


@inline
def compute(path: Path, cell: int) -> float:
    """The value of a cell that has a leaf, or of one that kernels compute themselves."""
    inputs, family = path.cells.inputs, path.cells.family[cell]
    if family < 0:
        return _compute_built_in(path, cell, family)
    return path.leaves[family](family, path.x, inputs.items, inputs.start[cell], path.stream)


@outline
def _compute_built_in(path: Path, cell: int, family: int) -> float:
    keep_compact()
    x, inputs = path.x, path.cells.inputs
    if family == Family.DENSE:
        return reading(path.ode, path.cells.serves[cell], x[TIME])
    if family == Family.NOISY:
        return path.sde.read(path, path.sde, path.cells.serves[cell])
    if family == Family.PICK:
        return path.events.pick_source(path, cell)
    if family <= Family.RECORD:
        return path.dde.recall(path, cell)
    total = 0.0
    for at in range(inputs.start[cell], inputs.start[cell + 1], 2):
        total += x[inputs.items[at]] * x[inputs.items[at + 1]]
    return total


@inline
def follow_plan(path: Path, plans: Lists, row: int) -> None:
    for at in range(plans.start[row], plans.start[row + 1]):
        path.x[plans.items[at]] = compute(path, plans.items[at])


@inline
def follow_clamped(path: Path, plans: Lists, row: int) -> bool:
    """Follow a plan, and return whether none of its cells is UNDECIDED.

    Where a cell is NaN, variables that are below zero only by their tolerance are read as zero.
    """
    is_plain = True
    for at in range(plans.start[row], plans.start[row + 1]):
        path.x[plans.items[at]] = value = compute(path, plans.items[at])
        is_plain &= value > UNDECIDED
    return is_plain or _retry_clamped(path, plans, row)


@outline
def _retry_clamped(path: Path, plans: Lists, row: int) -> bool:
    """The second pass puts the variables back as they are."""
    keep_compact()
    is_stepped, is_decided = path.has_events and path.ode.equations.size, True
    for clamp in range(1 if is_stepped else -1, -1, -1):
        path.ode.clamp = clamp
        for at in range(plans.start[row], plans.start[row + 1]):
            cell, value = plans.items[at], path.x[plans.items[at]]
            if path.cells.family[cell] == Family.DENSE or (clamp and (value != value or value == UNDECIDED)):
                path.x[cell] = compute(path, cell)
    for at in range(plans.start[row], plans.start[row + 1]):
        is_decided &= path.x[plans.items[at]] != UNDECIDED
    return is_decided


@inline
def discard_jump(path: Path) -> None:
    """Forget the pending jump. Waits are memoryless, so a new one from now is exact."""
    if path.pending:
        path.pending, path.channel, path.carry = 0, NO_CHANNEL, 0.0


@inline
def touch(path: Path, slot: int) -> None:
    """Queue a slot that is about to change, or a cell that needs computing."""
    spread = path.events.spread
    if not spread.queued[slot]:
        level = path.cells.level[slot]
        spread.queue[spread.first[level] + spread.waiting[level]] = slot
        spread.waiting[level] += 1
        spread.size += 1
        spread.queued[slot], spread.before[slot] = 1, path.x[slot]


@outline
def propagate(path: Path) -> None:
    """Bring every eager cell but the triggers up to date. Triggers, the top level, are left queued."""
    keep_compact()
    x, cells, spread = path.x, path.cells, path.events.spread
    for level in range(cells.levels - 1):
        for at in range(spread.first[level], spread.first[level] + spread.waiting[level]):
            slot = spread.queue[at]
            spread.queued[slot] = 0
            if cells.family[slot] == Family.WINDOW:
                path.bounds.renew(path, cells.serves[slot])
            elif level and not (
                cells.family[slot] == Family.SUM
                and not cells.flags[slot] & AFRESH
                and spread.error[slot] < DRIFT_ALLOWED * abs(x[slot])
            ):
                x[slot], spread.error[slot] = compute(path, slot), 0.0
            if x[slot] != spread.before[slot]:
                announce(path, slot, x[slot] - spread.before[slot])
        spread.size -= spread.waiting[level]
        spread.waiting[level] = 0


@inline
def _note(path: Path, slot: int) -> None:
    if not path.noted[slot]:
        path.noted[slot], path.changed[path.n_changed] = 1, slot
        path.n_changed += 1
        discard_jump(path)


@inline
def tell_rates(path: Path, slot: int) -> None:
    """Note a slot's change for the aggregator. If no cell follows the slot, this is all that it needs."""
    if path.cells.flags[slot] & READ:
        _note(path, slot)


@inline
def announce(path: Path, slot: int, change: float) -> None:
    """Tell the rates and the cells that read a slot how far it has changed."""
    x, cells, error = path.x, path.cells, path.events.spread.error
    tell_rates(path, slot)
    for at in range(cells.followers.start[slot], cells.followers.start[slot + 1]):
        cell = cells.followers.items[at]
        is_final = cells.flags[cell] & FINAL_SUM
        if is_final:
            _note(path, cell)
        else:
            touch(path, cell)
        if is_final or cells.family[cell] == Family.SUM:
            step = x[cells.weights[at]] * change
            x[cell] += step
            error[cell] += ROUNDING * (2 * abs(step) + abs(x[cell]))
            if is_final and not error[cell] < DRIFT_ALLOWED * abs(x[cell]):
                touch(path, cell)


@inline
def collect_changes(path: Path) -> int:
    """Take the list of changed slots; returns its length."""
    count, path.n_changed = path.n_changed, 0
    for at in range(count):
        path.noted[path.changed[at]] = 0
    return count
