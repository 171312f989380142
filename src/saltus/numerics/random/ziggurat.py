"""Tables for the ziggurat method (Marsaglia and Tsang 2000): equal layers that cover a falling density.

Layer i spans 0 to `edges[i]` across, and `heights[i]` to `heights[i + 1]` up. Left of `edges[i + 1]` it lies
wholly under the density. Layer 0 is stretched so that its overhang has the area of the tail.
"""

from collections.abc import Callable

import numpy as np

from saltus.jit.structs import Reals

LAYERS = 1024
LAYER_MASK = np.uint64(LAYERS - 1)


def layers(
    density: Callable[[float], float], inverse: Callable[[float], float], tail_start: float, tail_area: float
) -> tuple[Reals, Reals]:
    """Edges and heights for a density that is 1 at 0. Only one `tail_start` makes the top layer end there."""
    height = density(tail_start)
    area = tail_start * height + tail_area
    edges, heights = [area / height, tail_start], [0.0, height]
    for _ in range(LAYERS - 2):
        heights.append(heights[-1] + area / edges[-1])
        edges.append(inverse(heights[-1]))
    return np.array([*edges, 0.0]), np.array([*heights, 1.0])
