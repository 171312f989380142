"""`methods.Thinning` on a path: its state, and the way from compiled code to the user's functions."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from saltus.expr.axes import size
from saltus.jit.native import bind
from saltus.jit.structs import Reals
from saltus.kernels.ssa.thinner import STEADY, Thinner, draw, evaluate, jump
from saltus.kernels.ssa.total_bound import Failure, Outcome, TotalBound
from saltus.kernels.state.codes import Fault
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import FIRST_SPECIES
from saltus.methods import Thinning
from saltus.model.model import Model
from saltus.simulation.methods.contract import Method
from saltus.simulation.parts.contract import Setup
from saltus.total_bound.arguments import candidate_budget
from saltus.total_bound.arrays import Library
from saltus.total_bound.callbacks import ask_bound, ask_sampler, constant_bound


def build(setup: Setup) -> Thinner:
    program, method = setup.program, setup.options
    count, varying = program.channels.size, program.varying
    order = np.lexsort((program.element[:count], program.rule[:count]))
    source = np.full(count, STEADY)
    source[varying.channel] = varying.source
    bound = TotalBound(
        max_candidates=candidate_budget(method.max_candidates), channels=count, cumulative=np.zeros(count + 1)
    )
    if not callable(method.rate_bound):
        bound.constant, bound.offered = 1, constant_bound(method.rate_bound, single=False)
    return Thinner(bound=bound, channel=order, source=source[order], plan=varying.whole, stops=setup.stops)


def link(path: Path, setup: Setup) -> None:
    """Give a path's Thinner its functions."""
    state, rate_bound, sampler = path.aggregator, setup.options.rate_bound, setup.options.sampler
    bound = state.bound
    state.path, bound.model = path, state
    bound.evaluate = bind(evaluate)
    if callable(rate_bound):
        counts = _counts(path, setup.model)

        def query() -> None:
            held = counts.copy()
            held.setflags(write=False)
            ask_bound(rate_bound, held, bound, float(bound.time), float(bound.limit))

        bound.query = PythonCall(path, query)
    if sampler is None:
        bound.draw = bind(draw)
    else:
        library = Library(path.x)

        def sample() -> None:
            ask_sampler(sampler, library, bound, bound.rate, int(state.earlier + bound.draws))

        bound.draw = PythonCall(path, sample)


def _counts(path: Path, model: Model) -> Reals:
    """A (species, cell) view of the counts."""
    sizes = [size(symbol.axes) for symbol in model.symbols.values() if symbol.kind == "species"]
    cells = sizes[0] if len(set(sizes)) == 1 else 1
    return path.x[FIRST_SPECIES : FIRST_SPECIES + sum(sizes)].reshape(-1, cells)


def raised(path: Path) -> tuple[str, BaseException]:
    """Which of the user's functions has just failed, and how."""
    bound = path.aggregator.bound
    if not bound.constant and bound.query.error is not None:
        return "rate_bound", bound.query.error
    return "sampler", bound.draw.error


class PythonCall:
    """Python code that a kernel calls. It may not raise, so it fails the path and keeps the exception.

    A signal that arrives in compiled code is raised as Python is next entered, before any `try` that a
    function could open. So the entry resumes a generator, which waits inside its own. The record holds all
    that the kernel passes, and the arguments go unread.
    """

    def __init__(self, path: Path, work: Callable[[], None]) -> None:
        self.error: BaseException | None = None
        self._resume = self._serve(path, work).__next__
        self._resume()
        self._entry = ctypes.CFUNCTYPE(ctypes.c_int64)(self._resume)
        self.address = ctypes.cast(self._entry, ctypes.c_void_p).value

    def __call__(self, *arguments: Any) -> int:
        return self._resume()

    def _serve(self, path: Path, work: Callable[[], None]) -> Iterator[int]:
        while True:
            try:
                yield Outcome.READY if self.error is None else Failure.CALL_FAILED
                self.error = None
                while True:
                    work()
                    yield Outcome.READY
            except GeneratorExit:
                return
            except BaseException as error:
                self.error, path.fault = error, Fault.RAISED


METHOD = Method(
    "thinning under your bound on the total rate",
    build,
    jump,
    exact=True,
    link=link,
    options=Thinning,
    needs_options=True,
    needs_windows=False,
)
