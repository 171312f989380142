"""The work that a run did, as attributes of its result.

Counts are whole numbers that each path decides alone, so their sums do not depend on workers or blocks.
"""

from collections import Counter

import numpy as np

from saltus.simulation.plan import Plan


def work_attrs(plan: Plan, work: Counter[str]) -> dict[str, float]:
    """The counts that apply to a plan."""
    if not plan.method.exact:
        attrs: dict[str, float] = {"leaps": work["leaps"]}
    else:
        candidates = work["accepted"] + work["rejected"]
        attrs = {"candidates": candidates, "accepted": work["accepted"], "rejected": work["rejected"]}
        attrs["acceptance_rate"] = work["accepted"] / candidates if candidates else 1.0
    if work["rate_evaluations"]:
        attrs["rate_evaluations"] = work["rate_evaluations"]
    if plan.t1 < np.inf:  # an endless path is stepped on until a pause, set by the clock, finds it idle
        if plan.program.equations.size:
            attrs |= {"steps": work["steps"], "rhs_evaluations": work["rhs_evaluations"]}
        if plan.program.diffusions.size:
            attrs["noise_steps"] = work["noise_steps"]
    return attrs
