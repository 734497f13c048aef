from functools import partial

import pytest

import lno_plugin
from tests.helpers import TINY_SIZES


@pytest.fixture
def train(lno):
    """`train` for a tiny model and, unless told otherwise, one epoch; in a scratch folder."""
    return partial(lno_plugin.train, model_options=TINY_SIZES, epochs=1)
