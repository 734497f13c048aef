"""Channels as OpenFOAM cases, written here with the flow of lubrication theory."""

import re
from pathlib import Path

import numpy as np
import pytest

import lno_plugin
from examples import openfoam_channel as example
from tests.helpers import TINY_SIZES
from tests.io.meshes import one, values

ALONG, ACROSS = 14, 4


def write_channel(case, seed, speed=1.0):
    """Between the example's walls, with its patches."""
    x = np.linspace(0, example.LENGTH, ALONG + 1)
    walls = example.random_walls(np.random.default_rng(seed))
    lower, upper = (np.interp(x, example.X, heights) for heights in walls)
    y = np.linspace(lower, upper, ACROSS + 1, axis=1)
    points = np.stack(np.broadcast_arrays(x[:, None, None], y[..., None], [0, example.THICKNESS]))
    patches = write_mesh(case, np.moveaxis(points, 0, -1))

    height = np.convolve(upper - lower, [0.5, 0.5], "valid")
    share = (np.arange(ACROSS) + 0.5) / ACROSS
    u = speed * np.outer(1 / height, 6 * share * (1 - share)).ravel()
    p = speed * np.cumsum(height[::-1] ** -3)[::-1].repeat(ACROSS) / ALONG
    fields = {
        "p": ("scalar", p, {"outlet": "0"}),
        "U": ("vector", np.outer(u, [1, 0, 0]), {"inlet": f"({speed} 0 0)", "walls": "(0 0 0)"}),
    }
    for name, (kind, inside, fixed) in fields.items():
        types = dict.fromkeys(patches, "zeroGradient") | {"frontAndBack": "empty"}
        types |= {patch: f"fixedValue; value uniform {value}" for patch, value in fixed.items()}
        conditions = " ".join(f"{patch} {{type {own};}}" for patch, own in types.items())
        body = (
            f"dimensions [0 0 0 0 0 0 0]; internalField nonuniform List<{kind}> {listed(inside)};"
        )
        write(
            case / "9" / name, f"vol{kind.title()}Field", f"{body} boundaryField {{{conditions}}}"
        )
    return case


def write_mesh(case, points):
    """From points (ALONG + 1, ACROSS + 1, 2, 3). Returns the names of the patches."""
    node = np.arange(points[..., 0].size).reshape(points.shape[:-1])
    cell = np.arange(ALONG * ACROSS).reshape(ALONG, ACROSS)
    # The faces that point along x, y and z.
    fx = np.stack([node[:, :-1, 0], node[:, 1:, 0], node[:, 1:, 1], node[:, :-1, 1]], -1)
    fy = np.stack([node[:-1, :, 0], node[:-1, :, 1], node[1:, :, 1], node[1:, :, 0]], -1)
    fz = np.stack([node[:-1, :-1], node[1:, :-1], node[1:, 1:], node[:-1, 1:]], -1)
    groups = {
        ("inner", ""): [(fx[1:-1], cell[:-1]), (fy[:, 1:-1], cell[:, :-1])],
        ("inlet", "patch"): [(fx[0, :, ::-1], cell[0])],
        ("outlet", "patch"): [(fx[-1], cell[-1])],
        ("walls", "wall"): [(fy[:, 0, ::-1], cell[:, 0]), (fy[:, -1], cell[:, -1])],
        ("frontAndBack", "empty"): [(fz[:, :, 0, ::-1], cell), (fz[:, :, 1], cell)],
    }
    faces, owners, patches = [], [], {}
    for (name, kind), parts in groups.items():
        start = len(faces)
        for corners, cells in parts:
            faces += [*corners.reshape(-1, 4)]
            owners += [*cells.ravel()]
        if kind:
            patches[name] = (
                f"{name} {{type {kind}; nFaces {len(faces) - start}; startFace {start};}}"
            )
    folder = case / "constant/polyMesh"
    write(folder / "points", "vectorField", listed(points.reshape(-1, 3)))
    write(folder / "faces", "faceList", listed([listed(face) for face in faces]))
    write(folder / "owner", "labelList", listed(owners))
    write(folder / "neighbour", "labelList", listed([*cell[1:].flat, *cell[:, 1:].flat]))
    write(folder / "boundary", "polyBoundaryMesh", listed(patches.values()))
    return list(patches)


def listed(entries):
    words = [f"({' '.join(map(str, e))})" if np.ndim(e) else str(e) for e in entries]
    return f"{len(words)}({' '.join(words)})"


def write(path, kind, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    header = f"FoamFile {{version 2.0; format ascii; class {kind}; object {path.name};}}"
    path.write_text(f"{header}\n{body}\n")


def test_the_example_predicts_a_new_channel_from_its_walls(tmp_path):
    for seed in range(24):
        write_channel(tmp_path / f"cases/{seed}", seed)
    options = {"targets": example.TARGETS, "model_options": TINY_SIZES, "epochs": 20}
    run = lno_plugin.train(tmp_path / "cases", **options)
    errors = example.errors(run, write_channel(tmp_path / "new", seed=24), tmp_path)
    for name in example.TARGETS:
        assert errors[name] < 0.25 * run.metrics["test"]["training_mean"]["fields"][name]["rel_l2"]


def test_the_example_fills_in_all_that_its_template_leaves_open():
    template = (example.TEMPLATE / "system/blockMeshDict").read_text()
    assert set(re.findall(r"\$(\w+)", template)) == set(
        example.random_shape(np.random.default_rng(0))
    )


def test_a_patch_gives_its_values_as_an_input_and_their_mean_as_a_parameter(tmp_path):
    case = write_channel(tmp_path, seed=0, speed=1.5)
    sample = one(case, targets=["p", "U"], inputs=["inlet/U"])
    assert values(sample, "x").tolist() == [[1.5, 0, 0]] * (ALONG + 1) * ACROSS
    sample = one(case, targets=["p", "U"], params=["inlet/U:0", "outlet/p"])
    assert sample.tensors["params"][0].tolist() == pytest.approx([1.5, 0])
    with pytest.raises(ValueError, match="name PATCH/U"):
        one(case, targets=["p", "U"], inputs=["U"])
    with pytest.raises(ValueError, match="expected an array 'intake/U'"):
        one(case, targets=["p", "U"], params=["intake/U"])


@pytest.mark.parametrize("given", [{"inputs": ["inlet/U"]}, {"params": ["inlet/U:0"]}])
def test_an_inlet_speed_that_differs_by_case_is_learnt(lno, given):
    for seed, speed in enumerate(np.linspace(0.5, 2, 24)):
        write_channel(Path(f"cases/{seed}"), seed, speed)
    options = {"targets": example.TARGETS, "model_options": TINY_SIZES, "epochs": 20}
    run = lno_plugin.train("cases", **options, **given)
    for speed in 0.7, 1.8:
        case = write_channel(Path(f"new_{speed}"), seed=24, speed=speed)
        [answer] = lno_plugin.predict(run, case, f"{speed}.npz").answers
        truth = one(case, targets=example.TARGETS).y
        assert (answer.y - truth).norm() < 0.1 * truth.norm()
