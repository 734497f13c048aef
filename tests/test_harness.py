import sys

import pytest
import torch

from benchmarks.harness import DEVICE, fresh_megabytes


def keeping_what_it_first_takes():
    inputs, kept = torch.ones(2**24, device=DEVICE), []
    return lambda: kept or kept.append(inputs.repeat(2))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_that_of_the_first_call_beyond_its_inputs():
    assert fresh_megabytes(keeping_what_it_first_takes) == pytest.approx(128, abs=10)
