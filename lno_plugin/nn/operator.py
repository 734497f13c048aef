"""What the rest of the package asks of a model."""

from typing import Protocol

from torch import Tensor


class Operator(Protocol):
    """An `nn.Module` that maps values at observed points to values at queries.

    Any module with this `forward` can be trained, compared and exported. It is called by keyword,
    with `x`, `pos` and those other arguments that the data has, so it need list no more. Positions
    then lie in the unit box, and other values are standardised.

    It may also have any of these, which are used where they are found:

    - `answers_anywhere = True`, if it takes any queries. A training step then asks for a few.
    - `never_waits = True`, if no call reads a tensor's values. Its steps then run as CUDA graphs.
    - `arguments`, a dict of its constructor's keywords with nothing left automatic. A run saves
      it, and builds the model from it again.
    - `spread_tokens(pos)`, called once on a new model with typical positions (N, d).
    - `slow_parameters()`, those that need to learn only in every `train.slow_every`-th step.
    - `encode`, `decode` and `bind`, as in `LNO`, which a loaded run then offers too.
    - `compiled()`, as in `LNO`, for `train.compile`.
    - `sharded()`, as in `LNO`, for training with each sample's points shared out among ranks.
    """

    def forward(
        self,
        x: Tensor | None,
        pos: Tensor,
        query: Tensor | None = None,
        *,
        mask: Tensor | None = None,
        weights: Tensor | None = None,
        params: Tensor | None = None,
        query_features: Tensor | None = None,
        query_mask: Tensor | None = None,
    ) -> Tensor:
        """The solution (B, Q, out_channels) at `query`, or at `pos`. `LNO` lists the shapes."""
