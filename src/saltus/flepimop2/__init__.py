"""An engine for flepimop2: `module: saltus.flepimop2`. Its loader wants the class defined in this file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from saltus.extras import how_to_install

try:
    from flepimop2.engine.abc import EngineABC
    from flepimop2.exceptions import Flepimop2ValidationError, ValidationIssue
    from flepimop2.parameter.abc import ModelStateSpecification, ParameterValue
    from flepimop2.system.abc import SystemABC
    from flepimop2.typing import StateChangeEnum
    from pydantic import ConfigDict, Field
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"saltus.flepimop2 needs {error.name}. {how_to_install('flepimop2')}",
        name=error.name,
    ) from error

from saltus.ensemble.solve import solve
from saltus.errors import unknown
from saltus.flepimop2.config import Config
from saltus.flepimop2.system import compile_system, obstacles
from saltus.jit.structs import Reals
from saltus.simulation.options import LARGEST
from saltus.total_bound.arguments import increasing_times

__all__ = ["Config", "SaltusEngine", "compile_system"]

RUN_OPTIONS = ("rate_bound", "thinning_sampler")


class SaltusEngine(EngineABC, module="saltus.flepimop2"):
    """Simulates one path of an op_system system's reactions."""

    model_config = ConfigDict(extra="forbid")

    state_change: StateChangeEnum = StateChangeEnum.FLOW
    config: Config = Field(default={}, validate_default=True)

    def validate_system(self, system: SystemABC) -> list[ValidationIssue] | None:
        found = list(obstacles(system))
        if system.state_change != self.state_change:
            message = f"The system has state_change: {system.state_change}. Give the engine the same."
            found.append((message, "incompatible_system"))
        return [ValidationIssue(message, kind) for message, kind in found] or None

    def run(
        self,
        system: SystemABC,
        eval_times: Reals,
        initial_state: dict[str, ParameterValue],
        params: Mapping[str, ParameterValue],
        model_state: ModelStateSpecification | None = None,
        **options: Any,
    ) -> Reals:
        """Rows of a time and then every state, from the initial state at `eval_times[0]`.

        `options` are `rate_bound` and `thinning_sampler`. A bound's function gets the state as one column.
        """
        if issues := self.validate_system(system):
            raise Flepimop2ValidationError(issues)
        for name in options.keys() - RUN_OPTIONS:
            raise unknown("option of run", name, RUN_OPTIONS)
        config, times = self.config, increasing_times("eval_times", eval_times, required=True)
        method = config.method(min(np.diff(times), default=1.0), **options)
        model = compile_system(system, initial_state, params)
        species = [symbol for symbol in model.symbols.values() if symbol.kind == "species"]
        if len(times) == 1:
            return np.concatenate([times, *(np.ravel(symbol.value) for symbol in species)])[None]
        result = solve(
            model,
            (times[0], times[-1]),
            t_eval=times,
            seed=config.random_seed,
            method=method,
            tstops=[*config.forcing_breakpoints, *system.option("forcing_breakpoints", ())],
            max_jumps=config.ssa_max_events and min(config.ssa_max_events * (len(times) - 1), LARGEST),
        )
        columns = (result[symbol.name].values.reshape(len(times), -1) for symbol in species)
        return np.column_stack([times, *columns])
