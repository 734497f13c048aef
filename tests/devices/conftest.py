from contextlib import nullcontext

import pytest
import torch

from tests.devices.simulation import simulated_card


@pytest.fixture(params=["simulated", pytest.param("real", marks=pytest.mark.cuda)])
def card(request):
    """`with card():` makes "cuda" a simulated card, or leaves it the real one."""
    return simulated_card if request.param == "simulated" else nullcontext


@pytest.fixture
def tf32():
    before = torch.backends.cuda.matmul.allow_tf32
    torch.backends.cuda.matmul.allow_tf32 = True
    yield
    torch.backends.cuda.matmul.allow_tf32 = before
