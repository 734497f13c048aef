"""A picture of placed probes, and of the error against their number."""

from pathlib import Path

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator

from ..inference.placement import Placer
from ..io.probes import Probes
from ..support.atomic import replacing
from ..support.lazy import pd
from .figure import PRINT_DPI
from .pictures.page import SIDE, Page, Panel, colour_scale
from .pictures.scene import Scene

_CURVES = {"random": "random (median)", "pivoted_qr": "pivoted QR", "placed": "placed"}


def draw_placement(
    placer: Placer, probes: Probes, errors: pd.DataFrame, axes: list[str], path: Path
) -> None:
    points = placer.points[0].double().numpy()
    deviation = placer.deviation().numpy()[:, None]
    views = Scene(points, deviation, axes, round(SIDE * PRINT_DPI)).views()
    title = f"deviation of {next(iter(placer.task.readings))}"
    page = Page([[Panel(title, views, [0], colour_scale(views, [0], "viridis")), None]], PRINT_DPI)
    page.mark(np.array([*probes.values()]), axes, [*probes])
    page.show(f"{len(probes)} probes, and the linear estimate's error")

    height = page.figure.get_figheight()
    tall = min(SIDE, height - 1.2)
    graph = page.figure.add_axes((0.6, 1 - (0.7 + tall) / height, 0.37, tall / height))
    for column, label in _CURVES.items():
        graph.semilogy(errors["probes"], 100 * errors[column], ".-", label=label)
    graph.set_xlabel("probes", size=9)
    graph.set_ylabel("relative L2 error, %", size=9)
    graph.xaxis.set_major_locator(MaxNLocator(integer=True))
    graph.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    graph.yaxis.set_major_formatter("{x:g}")
    graph.yaxis.set_minor_formatter("")
    graph.tick_params(which="both", labelsize=8)
    graph.grid(color="0.9")
    graph.legend(fontsize=8)
    with replacing(path) as partial:
        page.figure.savefig(partial)
