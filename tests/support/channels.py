"""The rates that the kernels see."""

import numpy as np

from saltus.kernels.core.rates import rate


def channel_rates(integrator):
    """The present rate of each channel, by its rule's name and its positions."""
    program, found = integrator._plan.program, {}
    for channel in range(program.channels.size):
        name, rule = program.rules[program.rule[channel]]
        at = np.unravel_index(program.element[channel], [axis.size for axis in rule.axes.values()])
        found[name, *map(int, at)] = rate(integrator._state, channel)
    return found
