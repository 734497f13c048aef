import importlib
import re
import sys

import pytest
import torch

from lno_plugin.nn.fast import private, products
from tests.helpers import ROOT
from tests.invariances import example


@pytest.fixture
def hide_private_apis():
    """Imports the module anew while they are gone; torch itself needs them back afterwards."""

    def hide():
        with pytest.MonkeyPatch.context() as patch:
            patch.delattr(torch._C, "_are_functorch_transforms_active")
            patch.delattr(torch.cpu, "_is_avx512_bf16_supported")
            patch.setattr(torch.ops, "mkldnn", object())
            patch.setitem(sys.modules, "torch.utils._python_dispatch", None)
            importlib.reload(private)

    yield hide
    importlib.reload(private)


def test_a_torch_without_the_private_apis_gives_the_same_results(
    build, budget, monkeypatch, hide_private_apis
):
    model, inputs = build(tile_size=8).float(), example()
    budget(model, 1, "replayed")
    monkeypatch.setattr(products, "_MIN_MULTIPLICATIONS", 1)

    def results():
        u = model(**inputs)
        return u, torch.autograd.grad(u.square().mean(), list(model.parameters()))

    expected = results()
    hide_private_apis()
    torch.testing.assert_close(results(), expected, rtol=1e-3, atol=1e-3)
    assert not private.has_onednn_linear()
    assert private.has_fast_bf16("cpu") is False
    assert private.peak_tensor_bytes(results) is None


def test_the_peak_counts_what_lives_at_once():
    def work():
        for _ in range(5):
            torch.zeros(1000).sort()  # 4 bytes for each input and value, 8 for each index

    assert private.peak_tensor_bytes(work) == 16_000


def test_the_model_and_its_hosts_use_no_private_api_elsewhere():
    folders = "lno_plugin/nn", "lno_plugin/baselines", "integrations", "benchmarks"
    users = {
        path.name
        for folder in folders
        for path in (ROOT / folder).rglob("*.py")
        if re.search(r"torch(\.\w+)*\._[A-Za-z]", path.read_text(encoding="utf-8"))
    }
    assert users == {"private.py"}
