"""The paper's two stages as one predictor."""

import numpy as np
from torch import Tensor, nn

from ..data import Samples
from ..surrogate import Surrogate
from ..tasks import Sensors


class Chain(nn.Module):
    """The completer fills the observed region, and the propagator extends that to the queries.

    `mesh` (1, points, d) holds the training data's points, which the region is filled at.
    """

    def __init__(self, completer: Surrogate, propagator: Surrogate, mesh: Tensor) -> None:
        super().__init__()
        self.completer, self.propagator = completer, propagator
        task = Sensors.of(propagator.task)
        region = Samples({"pos": task.sites(mesh)})
        self.band = task.observe(region, np.random.default_rng(task.seed)).tensors["pos"]

    def predict(self, batch: Samples) -> Tensor:
        completed = self.completer.predict(batch.updated(query=self.band, query_mask=None, y=None))
        return self.propagator.predict(batch.updated(x=completed, pos=self.band, mask=None))
