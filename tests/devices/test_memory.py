"""A step on all points of a large mesh fits the card."""

import sys
import weakref
from functools import partial

import pytest
import torch

from benchmarks import contenders, harness
from lno_plugin import LNO
from lno_plugin.nn.fast import room, tiling
from lno_plugin.nn.fast.private import peak_tensor_bytes
from tests.devices.simulation import simulated_card

CARDS = pytest.mark.parametrize(("gigabytes", "points"), [(8, 10**6), (80, 10**7)])
MODELS = pytest.mark.parametrize("build", [LNO, LNO.paper])


def step(build, points, device):
    model = build(in_channels=1, out_channels=1, pos_dim=3, param_channels=1).to(device)
    x, pos = torch.rand(1, points, 1, device=device), torch.rand(points, 3, device=device)
    return lambda: model(x, pos, params=x[:, 0]).square().mean().backward()


@MODELS
def test_a_step_takes_its_share_of_a_card_of_any_size(monkeypatch, build):
    """On the CPU, with the room of cards that are small beside the mesh."""
    peaks = []
    for total_memory in (8 * 10**7, 8 * 10**8):
        with simulated_card(total_memory):
            monkeypatch.setattr(room, "CPU", room.room_on(torch.device("cuda")))
        peaks.append(peak_tensor_bytes(step(build, 30_000, "cpu")))
    assert peaks[0] < 0.4 * 8 * 10**7
    assert peaks[1] > 2 * peaks[0]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_backward_recomputes_with_the_precision_and_the_dropout_of_forward(monkeypatch, device):
    model = LNO(in_channels=1, out_channels=1, pos_dim=2, tile_size=50)
    model.network.head = torch.nn.Sequential(torch.nn.Dropout(), model.network.head)
    x, pos = torch.rand(1, 200, 1, device=device), torch.rand(200, 2, device=device)

    def gradient():
        torch.manual_seed(0)
        with torch.autocast(device, torch.bfloat16):
            u = model.to(device)(x, pos)
        return torch.autograd.grad(u.square().sum(), model.network.head[1].linear.weight)[0]

    expected = gradient()
    monkeypatch.setattr(tiling, "room_on", lambda device: room.CPU._replace(kept=0))
    assert (gradient() - expected).norm() < 0.01 * expected.norm()


@pytest.mark.skipif(sys.platform != "linux" or harness.DEVICE != "cpu", reason="reads /proc")
def test_the_heap_of_a_new_process_does_not_grow_with_the_tiles():
    load = contenders.Load(600_000, batch=1, geometry="own")
    assert harness.fresh_megabytes(partial(contenders.step, "default", load)) < 600


@pytest.mark.parametrize("kind", ["answers", "sums"])
def test_a_prediction_keeps_no_results_of_earlier_tiles(kind):
    """They would fragment the heap."""
    model = LNO(in_channels=1, out_channels=1, pos_dim=2, tile_size=10)
    results, alive = [], []

    def note(result):
        alive.append(sum(earlier() is not None for earlier in results))
        results.append(weakref.ref(result))

    def encode_and_note(*arguments, encode=model.network.stages[0].encode):
        note((pooled := encode(*arguments)).total)
        return pooled

    if kind == "answers":
        model.network.head.register_forward_hook(lambda _, __, answer: note(answer))
    else:
        model.network.stages[0].encode = encode_and_note
    with torch.no_grad():
        model(torch.rand(1, 200, 1), torch.rand(200, 2))
    assert len(alive) == 20
    assert max(alive) <= 2


@pytest.mark.cuda
@MODELS
@CARDS
def test_a_step_fits_a_real_card(monkeypatch, build, gigabytes, points):
    if torch.cuda.get_device_properties(0).total_memory < gigabytes * 10**9:
        pytest.skip(f"needs a card of {gigabytes} GB")
    monkeypatch.setattr(room, "_total_bytes", lambda device: gigabytes * 10**9)
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    step(build, points, "cuda")()
    assert torch.cuda.max_memory_reserved() < 0.8 * gigabytes * 10**9
