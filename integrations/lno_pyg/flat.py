"""The operator on flat nodes: graphs of like size go through it together."""

from typing import Any

import torch
from torch import Tensor, nn

import lno_plugin
from lno_plugin.nn.ragged import Group, Ragged, count_rows, gather


class FlatLNO(nn.Module):
    """What the layer and the whole model have in common."""

    def __init__(self, in_channels: int, out_channels: int, pos_dim: int, **options: Any) -> None:
        super().__init__()
        self.in_channels, self.out_channels, self.pos_dim = in_channels, out_channels, pos_dim
        if options.get("bounds") is None:
            options["bounds"] = "auto"
        self.core = lno_plugin.LNO.from_options(
            in_channels=in_channels, out_channels=out_channels, pos_dim=pos_dim, **options
        )

    def reset_parameters(self) -> None:
        """Resets all learnable parameters of the module, and the box that it has settled on."""
        for module in self.modules():
            if module is not self and hasattr(module, "reset_parameters"):
                module.reset_parameters()  # type: ignore[operator]

    def __repr__(self) -> str:
        name = type(self).__name__
        return f"{name}({self.in_channels}, {self.out_channels}, pos_dim={self.pos_dim})"

    def _operate(
        self,
        x: Tensor | None,
        pos: Tensor,
        batch: Tensor | None,
        query: Tensor | None,
        query_batch: Tensor | None,
        weights: Tensor | None,
        params: Tensor | None,
        query_features: Tensor | None,
    ) -> Tensor:
        answered = pos if query is None else query
        _check_rows("pos", pos, x=x, batch=batch, weights=weights)
        _check_rows("pos" if query is None else "query", answered, query_features=query_features)
        clouds = [(pos, batch)]
        if query is not None:
            _check_rows("query", query, query_batch=query_batch)
            clouds.append((query, query_batch))
        nodes, *queries = _ragged(clouds, graphs=0 if params is None else len(params))
        if params is not None and len(params) != len(nodes.sizes):
            raise ValueError(f"params: expected {len(nodes.sizes)} rows, got {(*params.shape,)}")
        if len(answered) == 0:
            return next(self.parameters()).new_zeros(0, self.out_channels)
        self.core.box.settle((pos, None), (query, None))  # on all graphs, not on the first group

        def observed(group: Group) -> dict[str, Any]:
            return {
                "x": group.pad(x),
                "pos": group.pad(pos),
                "mask": group.mask,
                "weights": group.pad(weights),
                "params": None if params is None else params[group.samples],
            }

        groups = nodes.groups() if len(pos) else []
        if query is None:
            answers = [
                self.core(**observed(g), query_features=g.pad(query_features)) for g in groups
            ]
        else:
            _check_queries(queries[0], query_batch, nodes)
            latents = [self.core.encode(**observed(group)) for group in groups]
            latent = gather(latents, [group.samples for group in groups], len(nodes.sizes))
            groups = queries[0].groups()
            answers = [
                self.core.decode(
                    latent[g.samples],
                    g.pad(query),
                    query_features=g.pad(query_features),
                    query_mask=g.mask,
                )
                for g in groups
            ]
        rows = [answer.flatten(0, 1) for answer in answers]
        return gather(rows, [group.rows.flatten() for group in groups], len(answered))


def _ragged(clouds: list[tuple[Tensor, Tensor | None]], graphs: int) -> list[Ragged]:
    """The graphs of each set of positions, from its batch vector; without any, there is one."""
    owners = [_owner(pos, batch) for pos, batch in clouds]
    if any(batch is not None for _, batch in clouds):
        sizes = count_rows(*owners, samples=graphs)
    else:
        sizes = [torch.tensor([len(owner)] + [0] * (graphs - 1), device="cpu") for owner in owners]
    return list(map(Ragged, owners, sizes, strict=True))


def _owner(rows: Tensor, batch: Tensor | None) -> Tensor:
    if batch is None:
        return rows.new_zeros(len(rows), dtype=torch.long)
    if batch.ndim != 1 or batch.is_floating_point():
        raise ValueError(
            f"expected a batch vector of graph indices, got {batch.dtype} {(*batch.shape,)}"
        )
    return batch.long()


def _check_queries(queries: Ragged, query_batch: Tensor | None, nodes: Ragged) -> None:
    count = len(nodes.sizes)
    if query_batch is None and count > 1:
        raise ValueError(f"query_batch: expected one for a batch of {count} graphs, got None")
    unobserved = queries.sizes > 0
    unobserved[:count] &= nodes.sizes[: len(unobserved)] == 0
    if unobserved.any():
        graph = int(unobserved.nonzero()[0])
        raise ValueError(f"expected nodes in every graph with queries, got none in graph {graph}")


def _check_rows(name: str, positions: Tensor, **tensors: Tensor | None) -> None:
    if positions.ndim != 2:
        raise ValueError(f"{name}: expected shape (points, pos_dim), got {(*positions.shape,)}")
    for other, tensor in tensors.items():
        if tensor is not None and len(tensor) != len(positions):
            raise ValueError(
                f"{other}: expected {len(positions)} rows, like {name}, got {(*tensor.shape,)}"
            )
