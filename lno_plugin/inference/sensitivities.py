"""How a run's quantities change when a wall is pushed outwards."""

from dataclasses import replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..data import Dataset, Samples
from ..evaluation.quantities import in_3d
from ..shapes.facets import area_vectors, check_winding, joined, onto_corners, wound_outwards
from ..shapes.smoothing import smoothed
from .assessment import Assessor

_SMOOTHING = 2.0  # in the spacings of the points that the model sees of a wall


class Sensitivities(NamedTuple):
    """A wall's points (N, 3) and facets: triangles, or in 2-D segments.

    If each point moves by a small δ along its normal, a quantity changes by Σ values × areas × δ.
    So `values` are changes for each unit of swept volume, or in 2-D of swept area. They are exact,
    and so follow the ripples of the facets; `smoothed` has their local means, to look at.
    """

    points: Tensor
    facets: Tensor  # (F, corners), as indices of the points
    normals: Tensor
    areas: Tensor
    values: dict[str, Tensor]
    smoothed: dict[str, Tensor]


def sensitivities_of(assessor: Assessor, item: Samples) -> Sensitivities:
    """Of each quantity that the sample's wall is enough for."""
    view, gauge = getattr(assessor.model.task, "shape_view", None), assessor.gauge
    if not view or not gauge.on_walls:
        raise ValueError(
            "sensitivities: expected a run that has learnt from walls that differ, without query "
            "features, and with a quantity of the whole wall or at a point"
        )
    if item.wall is None:
        raise ValueError(f"{item.origin}: expected walls, as in training, got none")
    wall = wound_outwards(view.facets(torch.as_tensor(item.wall)))
    check_winding(wall)
    points, facets = joined(wall)
    areas, sums = onto_corners(area_vectors(wall), facets, len(points))
    normals = F.normalize(sums, dim=1, eps=1e-300)

    with torch.enable_grad():
        shifts = torch.zeros_like(areas).requires_grad_()
        moved = replace(item, wall=(points + shifts[:, None] * normals)[facets], is_wall=True)
        found = assessor.quantities(Dataset.of([moved])).centre[0]
        slopes = [
            torch.autograd.grad(quantity, shifts, retain_graph=True)[0]
            for name, quantity in zip(gauge.quantities, found, strict=True)
            if name in gauge.on_walls
        ]
    values = torch.stack(slopes, dim=1) / areas[:, None]
    means = smoothed(values, view.seen(points), normals, areas, _SMOOTHING * view.spacing)
    by_name = (dict(zip(gauge.on_walls, own.T, strict=True)) for own in (values, means))

    anchor = in_3d(assessor.model.scalers["pos"].low.cpu())
    points, normals = view.embedded(points, anchor), view.embedded(normals, anchor.new_zeros(3))
    return Sensitivities(points, facets, normals, areas, *by_name)
