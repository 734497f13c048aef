"""A step on all points of a large mesh fits the card."""

import pytest
import torch

from lno_plugin import LNO
from lno_plugin.nn.fast import room
from lno_plugin.nn.fast.private import peak_tensor_bytes
from tests.devices.simulation import simulated_card

CARDS = pytest.mark.parametrize(("gigabytes", "points"), [(8, 10**6), (80, 10**7)])
MODELS = pytest.mark.parametrize("build", [LNO, LNO.paper])


def step(build, points, device):
    model = build(in_channels=1, out_channels=1, pos_dim=3).to(device)
    x, pos = torch.rand(1, points, 1, device=device), torch.rand(points, 3, device=device)
    return lambda: model(x, pos).square().mean().backward()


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
