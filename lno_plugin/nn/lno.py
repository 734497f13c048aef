"""The Latent Neural Operator."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from . import reference, variants
from .box import Bounds, make_box
from .fast.compiler import compiled
from .fast.products import twice_differentiable
from .fast.remembering import LastMesh
from .fast.tiling import Footprint, Points, Tiles
from .limits import check_counts
from .padding import log_weights, zero_padding
from .shapes import check_shapes
from .sizes import Sizes


class _Mesh(NamedTuple):
    """What a call is given of positions, and the same as the network takes it."""

    given: dict[str, Tensor | None]
    observed: Points
    queries: Points | None  # None for answers at the observed points
    answer_mask: Tensor | None


class LNO(nn.Module):
    """Maps values at N observed points to values at any Q queries, through M latent tokens.

    A trunk scores positions against the tokens (S), and a branch embeds the observations as Y.
    Each stage encodes Z = softmax(S over points)ᵀ Y, transforms Z with
    Transformer blocks and decodes U = softmax(S over tokens) Z. A head gives the output.
    A query needs nothing but its position, and the cost is linear in N and Q. This class checks
    and prepares the arguments; `Network` has the equations.

    Args:
        in_channels: Values at each observed point; 0 for geometry alone.
        out_channels: Values at each query.
        pos_dim: Coordinates of a point, time included if it is one.
        hidden_channels: Width D of the tokens. 32 to 256.
        point_channels: Width at the points, which sets the cost on large meshes. Half of
            `hidden_channels` by default.
        n_latents: Number M of tokens. Raise it for fields with fine detail everywhere.
        n_layers: Transformer blocks in each stage.
        n_heads: Attention heads in each block.
        n_stages: Rounds of encode, transform and decode. More help on changing geometry.
        mlp_layers: Depth of the networks at the points.
        param_channels: Length P of the vector that describes a whole sample.
        query_channels: Features F that are known at each query.
        bounds: The box that positions lie in, one (low, high) pair per axis; the unit box by
            default. Tokens start spread over it. "auto" takes the box around the positions of
            the first call, and keeps it in the state dict.
        periodic: For each axis, whether the fields repeat along it, with the extent of `bounds` as
            their period; or one answer for all axes.
        tile_size: Points handled at once; by default chosen from the batch, width and device.
        architecture: "rotary", or the published "paper" and "paper_untied"; see `LNO.paper`.

    Shapes:
        x: (B, N, in_channels), or None for geometry alone.
        pos, query: (B, N, d) and (B, Q, d), or (N, d) and (Q, d) if the batch shares them.
        mask, query_mask: (B, N) and (B, Q), True for real points. Padding may hold anything;
            padded outputs are zero.
        weights: (B, N) or (N,), quadrature weights such as cell volumes, in any unit.
        params: (B, P).
        query_features: (B, Q, F).
        output: (B, Q, out_channels).
    """

    answers_anywhere = True
    never_waits = True

    def __init__(
        self,
        *,
        in_channels: int,
        out_channels: int,
        pos_dim: int,
        hidden_channels: int = 64,
        point_channels: int | None = None,
        n_latents: int = 64,
        n_layers: int = 2,
        n_heads: int = 4,
        n_stages: int = 2,
        mlp_layers: int = 1,
        param_channels: int = 0,
        query_channels: int = 0,
        bounds: Bounds | None = None,
        periodic: Sequence[bool] | bool = False,
        tile_size: int | None = None,
        architecture: str = variants.DEFAULT,
    ) -> None:
        super().__init__()
        variant = variants.find(architecture)
        check_counts(hidden_channels=hidden_channels)
        if point_channels is None:
            point_channels = math.ceil(hidden_channels / variant.narrowing)
        if tile_size is not None and (type(tile_size) is not int or tile_size < 1):
            raise ValueError(f"tile_size: expected a positive integer or None, got {tile_size!r}")
        sizes = Sizes(
            in_channels, out_channels, pos_dim, hidden_channels, point_channels, n_latents,
            n_layers, n_heads, n_stages, mlp_layers, param_channels, query_channels,
        )  # fmt: skip
        sizes.check()
        self.periodic = _periodic_axes(periodic, pos_dim)
        if not self.periodic:
            self.network = variant.build(sizes)
        elif variant.build_periodic:
            self.network = variant.build_periodic(sizes, self.periodic)
        else:
            raise ValueError(f"periodic: expected False, as {architecture} has no periodic axes")
        self.architecture = architecture
        self.sizes = sizes._asdict()
        self.box = make_box(bounds, pos_dim, variant.interval, is_period=bool(self.periodic))
        self.tile_size = tile_size
        self._latent_channels = self.network.stages[0].to_points.out_features
        self.footprint = Footprint.of(sizes, self._latent_channels)
        self._ranks: Any = None
        self._last_mesh, self._is_compiled = LastMesh(), False

    @classmethod
    def paper(cls, *, tied: bool = True, **arguments: Any) -> Self:
        """The published model (Wang and Wang, 2024), by default at its Darcy size.

        Takes the keywords of `LNO`. With `tied=False`, encode and decode get a score network each.
        """
        architecture = "paper" if tied else "paper_untied"
        return cls.from_options(**{"architecture": architecture} | arguments)

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        """For configs: `LNO`, with the sizes that its `architecture` usually has.

        Options that are None keep their defaults.
        """
        known = inspect.signature(cls).parameters
        if unknown := sorted(options.keys() - known.keys()):
            raise TypeError(f"expected options among {', '.join(known)}; got {', '.join(unknown)}")
        options = {key: value for key, value in options.items() if value is not None}
        variant = variants.find(options.get("architecture", variants.DEFAULT))
        return cls(**{**variant.sizes, **options})

    @classmethod
    def from_reference(cls, state_dict: Mapping[str, Any], n_heads: int = 8) -> Self:
        """The model in a checkpoint of the authors' code, which does not record its `n_heads`."""
        arguments, weights = reference.convert(state_dict)
        model = cls.paper(n_heads=n_heads, **arguments).to(weights["trunk.output.weight"].dtype)
        model.network.load_state_dict(weights)
        return model

    @property
    def arguments(self) -> dict[str, Any]:
        """Every constructor argument, resolved: `LNO(**model.arguments)` takes the same weights."""
        return self.sizes | {
            "bounds": self.box.bounds,
            "periodic": self.periodic or False,
            "tile_size": self.tile_size,
            "architecture": self.architecture,
        }

    def spread_tokens(self, pos: Tensor) -> None:
        """Before training, start the tokens where points such as `pos` (N, d) lie, and not evenly
        over `bounds`. It matters for surfaces and for graded meshes."""
        check_shapes(self.sizes, pos=pos)
        self.box.settle((pos, None), ranks=self._ranks)
        self.network.trunk.spread_over(self._located(pos, None).flatten(0, 1).detach())

    def slow_parameters(self) -> list[nn.Parameter]:
        """The tokens' places and waves. They start nearly right, and their gradient is a large
        part of a step, so `train` freezes them in most steps."""
        trunk = self.network.trunk
        return list(trunk.parameters()) if trunk.starts_nearly_right else []

    @contextmanager
    def sharded(self, group: Any = None) -> Iterator[None]:
        """Within this, each rank of a torch.distributed group passes its own points of the same
        samples, and any queries. Sum the ranks' gradients to get that of the sum of their losses.
        """
        self._ranks = group or torch.distributed.group.WORLD
        try:
            yield
        finally:
            self._ranks = None

    @contextmanager
    def compiled(self) -> Iterator[None]:
        """Within this, calls run the network through `torch.compile`, once for each shape."""
        self._is_compiled = True
        try:
            yield
        finally:
            self._is_compiled = False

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
        """The solution at `query`, or at `pos` without one.

        For spatial derivatives, pass a `query` that is a separate tensor from `pos`.
        """
        mesh = self._mesh(pos, query, mask, weights, query_mask)
        observed = self._last_mesh.coupled(mesh.observed, self.network.trunk, self._coupled)
        mesh = mesh._replace(observed=observed)
        return self._solve(mesh, x, params=params, query_features=query_features)

    def encode(
        self,
        x: Tensor | None,
        pos: Tensor,
        *,
        mask: Tensor | None = None,
        weights: Tensor | None = None,
        params: Tensor | None = None,
    ) -> Tensor:
        """All that `decode` needs to know of a sample: (B, n_stages, M, channels)."""
        batch = check_shapes(self.sizes, pos=pos, x=x, mask=mask, weights=weights, params=params)
        self.box.settle((pos, mask), ranks=self._ranks)
        points = self._observed(pos, mask, weights, answered=False)
        observed = self._tiles(points._replace(x=self._clean(x, mask)), batch)
        with twice_differentiable(points.pos):
            return torch.stack(self.network.encode(observed, params), dim=1)

    def decode(
        self,
        latent: Tensor,
        query: Tensor,
        *,
        query_features: Tensor | None = None,
        query_mask: Tensor | None = None,
    ) -> Tensor:
        """The solution at `query`, from the result of `encode`."""
        batch = check_shapes(
            self.sizes | {"latent_channels": self._latent_channels},
            latent=latent,
            query=query,
            query_features=query_features,
            query_mask=query_mask,
        )
        tiles = self._tiles(self._queries(query, query_mask), batch)
        u = self.network.decode(tiles, latent.unbind(1), self._clean(query_features, query_mask))
        return zero_padding(u, query_mask)

    def bind(
        self,
        pos: Tensor,
        query: Tensor | None = None,
        *,
        mask: Tensor | None = None,
        weights: Tensor | None = None,
        query_mask: Tensor | None = None,
    ) -> Callable[..., Tensor]:
        """`predict(x, params=, query_features=)` for many samples on one mesh.

        What depends on the positions alone is computed here, once: bind again after the weights
        change.
        """
        mesh = self._mesh(pos, query, mask, weights, query_mask)
        queries = None if mesh.queries is None else self._coupled(mesh.queries)
        mesh = mesh._replace(observed=self._coupled(mesh.observed), queries=queries)
        return partial(self._solve, mesh)

    def _mesh(
        self,
        pos: Tensor,
        query: Tensor | None,
        mask: Tensor | None,
        weights: Tensor | None,
        query_mask: Tensor | None,
    ) -> _Mesh:
        given = {"pos": pos, "mask": mask, "weights": weights}
        given |= {"query": pos if query is None else query, "query_mask": query_mask}
        check_shapes(self.sizes, **given)
        self.box.settle((pos, mask), (query, query_mask), ranks=self._ranks)
        observed = self._observed(pos, mask, weights, answered=query is None)
        if query is not None:
            return _Mesh(given, observed, self._queries(query, query_mask), query_mask)
        if mask is not None:
            query_mask = mask if query_mask is None else mask & query_mask
        return _Mesh(given, observed, None, query_mask)

    def _solve(
        self,
        mesh: _Mesh,
        x: Tensor | None = None,
        *,
        params: Tensor | None = None,
        query_features: Tensor | None = None,
    ) -> Tensor:
        batch = check_shapes(
            self.sizes, **mesh.given, x=x, params=params, query_features=query_features
        )
        observed = self._tiles(mesh.observed._replace(x=self._clean(x, mesh.given["mask"])), batch)
        queries = None if mesh.queries is None else self._tiles(mesh.queries, batch)
        features = self._clean(query_features, mesh.answer_mask)
        network = compiled(self.network) if self._is_compiled else self.network
        with twice_differentiable(mesh.observed.pos):
            u = network(observed, queries, params, features)
        return zero_padding(u, mesh.answer_mask)

    def _observed(
        self, pos: Tensor, mask: Tensor | None, weights: Tensor | None, answered: bool
    ) -> Points:
        pos = self._located(pos, mask)
        return Points(
            pos, observed=True, answered=answered, log_weights=log_weights(weights, mask, pos)
        )

    def _queries(self, query: Tensor, mask: Tensor | None) -> Points:
        return Points(self._located(query, mask), observed=False, answered=True)

    def _located(self, pos: Tensor, mask: Tensor | None) -> Tensor:
        pos = pos.to(torch.promote_types(pos.dtype, self._dtype))
        pos = self.box(pos if pos.ndim == 3 else pos[None])
        return zero_padding(pos.to(self._dtype), mask)

    def _coupled(self, points: Points) -> Points:
        return self._tiles(points, len(points.pos)).coupled()

    def _tiles(self, points: Points, batch: int) -> Tiles:
        return Tiles(self.network, points, batch, self.footprint, self.tile_size, self._ranks)

    def _clean(self, channels: Tensor | None, mask: Tensor | None) -> Tensor | None:
        return None if channels is None else zero_padding(channels.to(self._dtype), mask)

    @property
    def _dtype(self) -> torch.dtype:
        return next(self.network.stages[0].to_points.parameters()).dtype


def _periodic_axes(periodic: Any, pos_dim: int) -> list[bool]:
    """Empty if none is."""
    flags = [periodic] * pos_dim if isinstance(periodic, bool) else periodic
    is_list = isinstance(flags, Sequence) and all(isinstance(flag, bool) for flag in flags)
    if not is_list or len(flags) != pos_dim:
        raise ValueError(f"periodic: expected True or False for {pos_dim} axes, got {periodic!r}")
    return list(flags) if any(flags) else []
