import numpy as np
import pytest
import torch

from lno_plugin.data import Layout
from lno_plugin.data.assembly import assemble


def counting(*shape):
    """Values that reveal a wrong axis."""
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def read(arrays, **layout):
    return assemble(arrays, Layout(**layout).resolve(arrays))


@pytest.mark.parametrize(
    ("pos", "y", "flat_pos", "flat_y"),
    [
        ((6,), (5, 6), (1, 6, 1), (5, 6, 1)),
        ((6, 2), (5, 6), (1, 6, 2), (5, 6, 1)),
        ((6, 2), (6, 6, 3), (1, 6, 2), (6, 6, 3)),
        ((1, 6, 2), (5, 6, 3), (1, 6, 2), (5, 6, 3)),
        ((5, 6, 3), (5, 6), (5, 6, 3), (5, 6, 1)),
        ((5, 6, 2), (5, 6, 3), (5, 6, 2), (5, 6, 3)),
        ((3, 4, 2), (5, 3, 4), (1, 12, 2), (5, 12, 1)),
        ((4, 4, 2), (4, 4, 4, 1), (1, 16, 2), (4, 16, 1)),
        ((5, 3, 4, 2), (5, 3, 4, 2), (5, 12, 2), (5, 12, 2)),
    ],
)
def test_points_and_grids_shared_or_not(pos, y, flat_pos, flat_y):
    samples = read({"pos": counting(*pos), "y": counting(*y)})
    np.testing.assert_array_equal(samples.tensors["pos"], counting(*flat_pos), strict=True)
    np.testing.assert_array_equal(samples.y, counting(*flat_y), strict=True)


def test_one_mesh_saved_with_every_sample_is_shared():
    samples = read({"pos": np.tile(counting(6, 2), (5, 1, 1)), "y": counting(5, 6)})
    assert (len(samples.tensors["pos"]), len(samples)) == (1, 5)


def test_named_arrays_join_as_channels_and_others_stay_out():
    u, v, a, b = counting(5, 6), -counting(5, 6, 2), counting(6, 5), counting(6, 5) + 100
    arrays = {"x": a, "y": b, "u": u, "v": v, "mu": counting(5), "secret": u}
    samples = read(
        arrays, pos=["x", "y"], targets=["v", "u"], params="mu", sample_axis={"x": 1, "y": -1}
    )
    assert set(samples.tensors) == {"pos", "y", "params"}
    assert samples.fields == {"v": 2, "u": 1}
    np.testing.assert_array_equal(samples.y, np.dstack([v, u]))
    np.testing.assert_array_equal(samples.tensors["pos"], np.dstack([a.T, b.T]))


@pytest.mark.parametrize(("endpoint", "last"), [(None, [1 / 2, 3 / 4]), (True, [1, 1])])
def test_implicit_grid(endpoint, last):
    pos = read({"y": counting(5, 2, 4)}, grid_dim=2, endpoint=endpoint).tensors["pos"][0]
    assert pos[-1].tolist() == last
    assert pos[1].tolist() == pytest.approx([0, last[1] / 3])


def test_targets_may_live_on_other_points_and_padding_may_be_nan():
    x, mask = counting(5, 6), np.arange(6) < np.array([[6], [5], [4], [3], [1]])
    x[~mask] = np.nan
    arrays = {"pos": counting(6, 2), "x": x, "mask": mask, "weights": np.ones(6)}
    samples = read(arrays | {"query": counting(5, 3, 2), "y": counting(5, 3)})
    assert samples.values("x")[:, 0].tolist() == x[mask].tolist()
    assert samples.output_pos.shape == (5, 3, 2)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, ">f4", ">f8"])
def test_any_real_dtype(dtype):
    y = read({"pos": counting(2), "y": np.array([[0, 1], [1, 1]]).astype(dtype)}).y
    assert y.flatten().tolist() == [0, 1, 1, 1]
    assert y.dtype in (torch.float32, torch.float64)


def with_value(array, value):
    array[3, 2] = value
    return array


@pytest.mark.parametrize(
    ("changes", "layout", "message"),
    [
        ({"y": with_value(counting(5, 6), np.nan)}, {}, "y: expected finite.* 1 NaN.* sample 3"),
        ({"k": with_value(counting(5, 6), np.inf)}, {"inputs": ["x", "k"]}, "k: expected finite"),
        ({"weights": with_value(counting(5, 6), -1)}, {}, "weights of 0 or more, got 1 negative"),
        ({"weights": np.zeros(6)}, {}, "at least one real point .* none in sample 0"),
        ({"mask": counting(5, 6) < 24}, {}, "at least one real point .* none in sample 4"),
        ({"y": counting(5, 0)}, {}, r"y: .* one point, got float32 of shape \(5, 0\)"),
        ({"y": counting(5, 6) * 1j}, {}, "y: expected real numbers.*complex"),
        ({"y": counting(4, 6)}, {}, "as many samples .* got {'x': 5, 'y': 4}"),
        ({"y": counting(5, 1, 6)}, {}, r"expected positions .* got .*'y': \(5, 1, 6\)"),
        ({"weights": counting(7)}, {}, r"weights: expected one array \(6,\).*\(7,\)"),
        ({}, {"targets": ["p"]}, r"array 'p' for targets, found \['pos', 'x', 'y'\]"),
        ({}, {"pos": []}, "expected positions in an array 'pos'.*data.grid_dim"),
        ({}, {"sample_axis": {"x": 2}}, "x: expected a sample axis .* got axis 2"),
        ({"pos": counting(4, 4, 2), "y": counting(4, 4, 4)}, {"inputs": []}, "could be one grid"),
    ],
)
def test_bad_arrays_say_what_was_expected_and_what_came(changes, layout, message):
    arrays = {"pos": counting(6, 2), "x": counting(5, 6), "y": counting(5, 6)}
    with pytest.raises(ValueError, match=message):
        read(arrays | changes, **layout)
