"""The rules that size each model to the data and the budget."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from ..data import Dataset
from ..tasks import Task
from .settings import Settings, is_on_one_mesh, observed_points

# From so many minutes on a CPU: Transformer blocks in all, and their width.
DEPTHS = {0: (3, 64), 2: (4, 64), 8: (6, 64), 60: (8, 128)}
# Likewise for its rivals, up to the sizes of their papers.
FNO_SIZES = {
    0: {"n_layers": 3, "hidden_channels": 24},
    8: {"n_layers": 4, "hidden_channels": 32},
    60: {"n_layers": 4, "hidden_channels": 64},
}
TRANSOLVER_SIZES = {
    0: {"n_layers": 3, "hidden_channels": 32, "n_heads": 1, "n_slices": 32},
    8: {"n_layers": 4, "hidden_channels": 48, "n_heads": 2, "n_slices": 32},
    60: {"n_layers": 8, "hidden_channels": 128, "n_heads": 8, "n_slices": 64},
}
MAX_TOKENS_ON_A_LINE = 32
TOKENS_FOR_ONE_ANSWER = 16


def default_sizes(
    examples: Dataset, task: Task, settings: Settings, chosen: dict[str, Any]
) -> dict[str, Any]:
    """The `chosen` options, and the sizes that they leave open, which follow from them.

    On one fixed mesh, the work on positions is shared and tokens are cheap, so it gets many in
    a single stage. Where the points change, more stages learn more than more tokens do.
    """
    minutes = settings.cpu_minutes(examples)
    blocks, width = _reached(DEPTHS, minutes)
    some, points = examples[range(min(len(examples), 8))], observed_points(examples, task)
    if is_on_one_mesh(examples, task):
        stages, tokens = 1, 144 if minutes >= 2 else 64
    else:
        stages, tokens = 3 if blocks < 8 else 4, 64
    varies_along = (some.output_pos[0] != some.output_pos[0, 0]).any(0)
    if varies_along.sum() == 1:
        tokens = MAX_TOKENS_ON_A_LINE
    if some.y.shape[1] == 1:  # a single answer teaches little, so it takes many cheap samples
        stages, blocks, tokens = 1, max(blocks // 2, 2), TOKENS_FOR_ONE_ANSWER

    chosen = {name: value for name, value in chosen.items() if value is not None}
    sizes = {name: value for name, value in chosen.items() if type(value) is int and value > 0}
    width, stages = sizes.get("hidden_channels", width), sizes.get("n_stages", stages)
    channels = max(some.channels["in_channels"], some.channels["out_channels"])
    return {
        "hidden_channels": width,
        "point_channels": min(max(width // 2, 8 * channels), width),
        "n_latents": max(min(tokens, max(points, some.y.shape[1]) * 3 // 5), 4),
        "n_layers": max(blocks // stages, 1),
        "n_stages": stages,
        "mlp_layers": 2 if task.sees_walls else 1,  # only the head reads the wall's features
        "periodic": None,  # the data's own
    } | chosen


def rivals_sizes(
    table: dict[int, dict[str, int]],
    examples: Dataset,
    task: Task,
    settings: Settings,
    chosen: dict[str, Any],
) -> dict[str, Any]:
    """The `chosen` options, and the table's sizes for those that they leave open."""
    sizes = dict(_reached(table, settings.cpu_minutes(examples)))
    if "n_heads" in sizes and type(width := chosen.get("hidden_channels")) is int:
        sizes["n_heads"] = math.gcd(sizes["n_heads"], width)
    return chosen | {name: size for name, size in sizes.items() if chosen.get(name) is None}


def _reached[T](table: dict[int, T], minutes: float) -> T:
    return table[max(start for start in table if start <= minutes)]


# The registered models that have a rule for their sizes.
RULES: dict[str, Callable[..., dict[str, Any]]] = {
    "lno": default_sizes,
    "fno": partial(rivals_sizes, FNO_SIZES),
    "transolver": partial(rivals_sizes, TRANSOLVER_SIZES),
}
