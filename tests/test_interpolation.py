import math

import pytest
import torch

from lno_plugin.shapes import Space

PLANE, TORUS = Space([None, None]), Space([1, 1])


def wave(points):
    angles = 2 * math.pi * points
    return angles[..., :1].sin() * angles[..., 1:2].cos()


def grid(side):
    return torch.cartesian_prod(*[torch.arange(side, dtype=torch.float64) / side] * 2)[None]


def random(*shape):
    return torch.rand(*shape, dtype=torch.float64)


@pytest.mark.parametrize(("space", "reach"), [(PLANE, 0.9), (TORUS, 3.0)])
def test_the_error_falls_with_the_cube_of_the_spacing(space, reach):
    query = reach * random(1, 500, 2)
    coarse, fine = (
        (space.interpolate(wave(known), known, query) - wave(query)).std()
        for known in (grid(16), grid(32))
    )
    assert fine < 3e-4
    assert coarse / fine == pytest.approx(8, rel=0.2)


def test_it_passes_through_the_values_with_their_slopes():
    known = random(1, 300, 2)
    query = known.clone().requires_grad_()
    values = (known @ known.new_tensor([[2.0], [-3.0]])) + known[..., :1] ** 2
    found = PLANE.interpolate(values, known, query)
    torch.testing.assert_close(found, values)
    [slopes] = torch.autograd.grad(found.sum(), query)
    expected = torch.stack([2 + 2 * known[..., 0], torch.full_like(known[..., 0], -3)], -1)
    assert (slopes - expected).abs().median() < 1e-3


def test_points_on_a_surface_serve_as_well_and_far_queries_stay_bounded():
    def on_a_tube(points):
        angle = 2 * math.pi * points[..., 0]
        return torch.stack([angle.cos() / 6, angle.sin() / 6, points[..., 1]], -1)

    known, asked, space = grid(32), 0.9 * random(1, 200, 2), Space([None] * 3)
    found = space.interpolate(wave(known), on_a_tube(known), on_a_tube(asked))
    assert (found - wave(asked)).abs().max() < 3e-3
    assert space.interpolate(wave(known), on_a_tube(known), 50 * random(1, 200, 3)).abs().max() < 4


def test_padding_and_the_order_of_the_points_change_nothing():
    known, query = random(2, 60, 2), random(1, 20, 2)
    real = torch.arange(60) < torch.tensor([[60], [40]])
    padded = known.where(real[..., None], torch.nan)
    found = PLANE.interpolate(wave(padded), padded, query, real)
    alone = known[1:, torch.randperm(40)]
    torch.testing.assert_close(found[1:], PLANE.interpolate(wave(alone), alone, query))


def test_a_single_point_gives_its_value_everywhere():
    found = PLANE.interpolate(torch.full((1, 1, 1), 7.0), random(1, 1, 2), random(1, 5, 2))
    assert found.flatten().tolist() == pytest.approx([7] * 5)
