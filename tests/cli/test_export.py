import json

import numpy as np
import onnxruntime
import pytest
import torch

from lno_plugin import load
from tests.helpers import TINY, TINY_DARCY

SIZES = ["model.hidden_channels=16", "model.n_latents=6", "model.n_layers=1"]


def inputs(batch, points, queries, names):
    shapes = {"x": (points, 2), "pos": (points, 2), "query": (queries, 2), "params": (3,)}
    shapes |= {"query_features": (queries, 1), "weights": (points,), "y": (queries, 2)}
    rng = np.random.default_rng(points)
    return {n: (3 + 40 * rng.random((batch, *shapes[n]))).astype(np.float32) for n in names}


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (["model.n_stages=2"], ["x", "pos", "query", "params", "query_features", "weights"]),
        (["model=lno_paper"], ["pos", "query"]),
    ],
)
def test_programs_agree_with_pytorch_at_other_sizes(lno, model, names):
    np.savez("a.npz", **inputs(12, 30, 9, [*names, "y"]))
    lno("train", "data=files", "data.train=a.npz", *model, *SIZES, "train.epochs=1", "out=run")
    assert "(batch, points, 2)" in lno("export", "run=run", "output=model.onnx")
    lno("export", "run=run", "output=model.pt2")
    session, program = onnxruntime.InferenceSession("model.onnx"), torch.export.load("model.pt2")
    assert [given.name for given in session.get_inputs()] == names
    assert session.get_inputs()[-1].shape[0] == "batch"
    assert json.loads(session.get_modelmeta().custom_metadata_map["fields"]) == {"y": 2}

    for sizes in [(1, 1, 1), (2, 5, 300), (1, 20_000, 40)]:
        given = inputs(*sizes, names)
        expected = load("run")(**{"x": None} | given).numpy()
        np.testing.assert_allclose(session.run(["y"], given)[0], expected, rtol=1e-4)
        exported = program.module()(*map(torch.from_numpy, given.values()))
        np.testing.assert_allclose(exported, expected, rtol=1e-4)


def test_export_overwrites_nothing_and_names_its_formats(lno):
    lno("train", *TINY_DARCY, *TINY, "train.epochs=1", "out=run")
    assert "overwrite=true" in lno("export", "run=run", "output=run/model.json", fails=True)
    assert "ending in .onnx, .pt2" in lno("export", "run=run", "output=model.zip", fails=True)
