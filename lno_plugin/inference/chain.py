"""The paper's two stages as one predictor."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ..data import Dataset, Samples
from ..data.picking import pick
from ..data.samples import QUERIED
from ..io.shared_mesh import read_shared_mesh
from ..shapes.stencils import Mesh, Ruler
from ..surrogate.saving import load
from ..tasks import Sensors, regions
from .blend import Blend
from .views import Averaged

_ROUNDING = 1e-6  # of the domain's sides
_COMMON_PLACES = 256


class Chain(nn.Module):
    """The completer fills the observed region, and the propagator extends that to the queries.

    Attributes:
        band: The points (1, N, d) of the region that the propagator reads.
        fill, extend: The two networks, each averaged over its views.
        blend: What follows the completer.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.completer, self.propagator = load(folder / "completer"), load(folder / "propagator")
        self.fill, self.extend = Averaged(self.completer), Averaged(self.propagator)
        self.blend: Blend | None = None
        task = Sensors.of(self.propagator.task)
        if task.has_fixed_probes:
            places = torch.tensor([[*task.probes.values()]], dtype=torch.float64)
            self.band = regions.at_times(places, task.reading_times())
        else:
            mesh = read_shared_mesh(folder / "propagator").output_pos
            region = Samples({"pos": task.sites(regions.at_times(mesh, tuple(task.times)))})
            self.band = task.observe(region, np.random.default_rng(task.seed)).tensors["pos"]

    def complete(self, batch: Samples) -> Tensor:
        """At queries in the region."""
        return self.blend.answer(self.fill, batch) if self.blend else self.fill(batch)

    def predict(self, batch: Samples) -> Tensor:
        completed = self.complete(batch.updated(query=self.band, query_mask=None, y=None))
        return self.extend(batch.updated(x=completed, pos=self.band, mask=None))

    def is_in_the_region(self, query: Tensor) -> Tensor:
        margins = _ROUNDING * self.completer.scalers["pos"].scale.cpu()
        return regions.is_inside(query, Sensors.of(self.completer.task).boxes[0], margins)

    def in_the_region(self, answer: Tensor, batch: Samples) -> Tensor:
        """The `answer`, with the completer's in its place where that has one."""
        is_inside = self.is_in_the_region(batch.output_pos)
        if not len(index := is_inside.any(0).nonzero()[:, 0]):
            return answer
        completed = self.complete(pick(batch.updated(y=None), QUERIED, index)).to(answer.dtype)
        return answer.index_copy(1, index, completed).where(is_inside[..., None], answer)


def common_places(task: Sensors, train: Dataset) -> list[list[float]]:
    """Some places of the region that lie within every sample's own mesh, if there are any.

    The propagator reads there, since a new sample's readings do not tell what its mesh is.
    """

    def mesh(example: Samples) -> Mesh:
        points = task.places(example.tensors["pos"])
        return Mesh(points, Ruler.of(points, in_time=False))

    meshes = map(mesh, task.examples(train))
    points = next(meshes).points.unique(dim=1)
    places = points[:, np.random.default_rng(0).permutation(points.shape[1])[: 4 * _COMMON_PLACES]]
    for other in meshes:
        places = places[:, other.covers(places, neighbours=2 * places.shape[-1])]
        if not places.numel():
            break
    return places[0, :_COMMON_PLACES].tolist()
