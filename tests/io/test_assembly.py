import numpy as np
import pytest
import torch

from lno_plugin.data import dataset
from lno_plugin.io import Arrays, Layout, assembly
from tests.helpers import counting, whole


def read(arrays, **layout):
    arrays = Arrays(arrays)
    return whole(dataset.store(assembly.assemble(arrays, Layout(**layout).resolve(arrays))))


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
        ({"y": counting(5, 0)}, {}, r"y: .* one point, got \(5, 0\)"),
        ({"pos": counting(6, 2) * 1j}, {}, "pos: expected real numbers.*complex"),
        ({"y": counting(4, 6)}, {}, "as many samples .* got {'x': 5, 'y': 4}"),
        ({"y": counting(5, 1, 6)}, {}, r"expected positions .* got .*'y': \(5, 1, 6\)"),
        ({"weights": counting(7)}, {}, r"weights: expected \(6,\).*\(7,\)"),
        ({}, {"targets": ["p"]}, r"array 'p' for targets, found \['pos', 'x', 'y'\]"),
        ({}, {"pos": []}, "expected positions in an array 'pos'.*data.grid_dim"),
        ({}, {"sample_axis": {"x": 2}}, "x: expected data.sample_axis to be an axis of .* got 2"),
        ({"pos": counting(4, 4, 2), "y": counting(4, 4, 4)}, {"inputs": []}, "could be one grid"),
    ],
)
def test_bad_arrays_say_what_was_expected_and_what_came(changes, layout, message):
    arrays = {"pos": counting(6, 2), "x": counting(5, 6), "y": counting(5, 6)}
    with pytest.raises(ValueError, match=message):
        read(arrays | changes, **layout)


@pytest.mark.parametrize(
    ("stored", "axes"),
    [
        ("sxytc", {"time_axis": 3}),
        ("stxyc", {"time_axis": 1}),
        ("sctxy", {"time_axis": 2, "channel_axis": 1}),
        ("xycts", {"time_axis": -2, "sample_axis": -1}),
        ("tcsxy", {"time_axis": {"u": 0}, "channel_axis": {"u": 1}, "sample_axis": {"u": 2}}),
    ],
)
def test_axes_in_any_order(stored, axes):
    u = counting(2, 3, 4, 5, 6)
    arrays = {"u": np.einsum(f"sxytc->{stored}", u), "a": [0, 1, 4], "b": [0, 1, 2, 3.0]}
    arrays = {name: np.asarray(array) for name, array in arrays.items()}
    samples = read(arrays | {"time": counting(5) / 2}, targets="u", axes=["a", "b"], **axes)
    np.testing.assert_array_equal(samples.y, u.reshape(2, 12, 5, 6))
    assert samples.tensors["pos"][0, -2].tolist() == [4, 2]
    assert samples.times == (0, 0.5, 1, 1.5, 2)


@pytest.mark.parametrize(
    ("arrays", "layout", "answer"),
    [
        ({"pos": counting(6, 2), "u": counting(6, 6)}, {}, "sample_axis"),
        ({"u": counting(5, 3, 8, 8)}, {"grid_dim": 2}, "channel_axis"),
    ],
)
def test_an_ambiguous_axis_order_is_asked_about(arrays, layout, answer):
    with pytest.raises(ValueError, match=rf"u: .*\? Say which with data.{answer}"):
        read(arrays, targets="u", **layout)
    assert read(arrays, targets="u", **layout, **{answer: 1}).y[0, 1, 0] in (1, 6)


def test_data_past_the_memory_limit_is_read_in_chunks_and_mapped_from_disk(monkeypatch):
    class Recorded:
        shape, dtype, largest = (40, 7, 3), np.float32, 0

        def __getitem__(self, index):
            part = counting(*self.shape)[index]
            self.largest = max(self.largest, len(part))
            return part

    arrays = {"pos": counting(40, 7, 2).astype(float), "y": Recorded(), "mask": counting(40, 7) % 3}
    expected = read(arrays)
    monkeypatch.setattr(assembly, "CHUNK_ELEMENTS", 200)
    monkeypatch.setattr(dataset, "MEMORY_BYTES", 500)
    arrays = Arrays(arrays | {"y": Recorded()})

    held = dataset.store(assembly.assemble(arrays, Layout().resolve(arrays)))

    torch.testing.assert_close(whole(held).tensors, expected.tensors, rtol=0, atol=0)
    assert arrays["y"].largest == 4
    assert len({item.y.untyped_storage().data_ptr() for item in list(held)[3:]}) == 1
