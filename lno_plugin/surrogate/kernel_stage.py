"""What follows the network where all training samples shared a mesh: Gaussian processes from a
sample's inputs to its values on that mesh. Values are standardised, as the network's are."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from ..nn.fast.private import UncastModule
from ..nn.fast.products import exact_linear
from ..shapes import Space
from ..shapes.interpolation import rows
from .process import Kernel, estimate, whitening

MAX_COMPONENTS = 64
# The spread of all of a field's components together, where a parameter's is 1.
_FIELD_SPREAD = 2.0
# Points closer than this share of the mesh's size are the same.
_SAME_POINT = 1e-5
_ROUNDING = 1e-6  # of a standardised value; a field may be the same in all samples but for that
_FAR = 1e30


class Inputs(NamedTuple):
    """Of a batch: its standardised values, and positions in the stage's `Space`."""

    x: Tensor | None
    params: Tensor | None
    pos: Tensor
    mask: Tensor | None


class _Fitted(UncastModule):
    """A module that is nothing but named tensors."""

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__()
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor)


class Components(_Fitted):
    """The leading principal components of input fields that are known at the `sites`."""

    sites: Tensor  # (1, N, d)
    centre: Tensor  # (N × channels,)
    directions: Tensor  # (components, N × channels), orthonormal
    spread: Tensor  # of the training samples about the centre

    @classmethod
    def fit(cls, x: Tensor, sites: Tensor) -> Self:
        centre = x.flatten(1).double().mean(0)
        centred = x.flatten(1) - centre
        squares, vectors = torch.linalg.eigh(centred @ centred.T)
        rounding = _ROUNDING**2 * centred.numel()
        count = min(int((squares > rounding).sum()), MAX_COMPONENTS)
        squares, vectors = squares[len(squares) - count :], vectors[:, len(squares) - count :]
        directions = (vectors / squares.sqrt()).T @ centred
        spread = (squares.sum().clamp_min(1e4 * rounding) / len(x)).sqrt()
        return cls(sites=sites, centre=centre, directions=directions, spread=spread)

    def forward(self, inputs: Inputs, space: Space) -> tuple[Tensor, Tensor]:
        """Each sample's components, and the size of what they leave out, both in `spread`s.

        That size is huge if the sample lacks a value at any site.
        """
        assert inputs.x is not None
        if not torch.compiler.is_exporting() and _are_just(self.sites, inputs):
            x, is_whole = inputs.x, torch.ones_like(inputs.x[:, 0, 0], dtype=torch.bool)
        else:
            index = space.nearest(inputs.pos, self.sites, 1, inputs.mask)
            gaps = space.offsets(rows(inputs.pos, index)[:, :, 0], self.sites).abs().amax((1, 2))
            size = (self.sites - self.sites[:, :1]).abs().max()
            x, is_whole = rows(inputs.x, index), gaps <= _SAME_POINT * size
        offsets = (x.flatten(1) - self.centre) / self.spread
        components = offsets @ self.directions.T
        left_out = (offsets.square().sum(1) - components.square().sum(1)).clamp_min(1e-12).sqrt()
        return components, left_out.where(is_whole, _FAR)


class Process(_Fitted):
    """Holds a `Kernel`'s fields, and the training samples that it mixes."""

    known: Tensor  # (samples, features)
    values: Tensor  # (samples, nodes, channels): the targets, or what the network misses of them
    origin: Tensor  # (channels,): what the values are counted from, and fall to with the amplitude
    shares: Tensor  # (channels,): its say in the answer
    replaces: Tensor  # 1 if its values take the network's place, and 0 if they add to it
    limit: Tensor  # its say fades from this variance
    white: Tensor

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__(**tensors)
        self.register_buffer("white", whitening(self.kernel, self.known), persistent=False)

    @property
    def kernel(self) -> Kernel:
        return Kernel(*(getattr(self, name) for name in Kernel._fields))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Its values at the nodes, and its say (batch, 1, channels)."""
        weights, variance = estimate(self.kernel, self.known, self.white, features)
        values = exact_linear(weights.float(), self.values.flatten(1).T)
        trust = _fading(variance, self.limit)
        values = self.origin + values.unflatten(1, self.values.shape[1:])
        return values, trust[:, None, None] * self.shares


class KernelStage(UncastModule):
    """Blends the network's answer with its processes', which it interpolates between the `nodes`.

    It steps aside for input fields on other points than in training, and for strange samples.
    """

    nodes: Tensor
    limit: Tensor  # its say fades where the features leave out more; infinite without a network

    def __init__(
        self, nodes: Tensor, components: Components | None, processes: list[Process]
    ) -> None:
        super().__init__()
        self.register_buffer("nodes", nodes)
        self.register_buffer("limit", nodes.new_tensor(torch.inf))
        self.components, self.processes = components, nn.ModuleList(processes)

    @classmethod
    def from_state(cls, state: Mapping[str, Tensor]) -> Self:
        """From a `state_dict`, which also gives the sizes."""
        components = within(state, "components.")
        count = sum(name.endswith(".known") for name in state)
        processes = [Process(**within(state, f"processes.{index}.")) for index in range(count)]
        return cls(state["nodes"], Components(**components) if components else None, processes)

    def features(self, inputs: Inputs, space: Space) -> tuple[Tensor, Tensor]:
        """(batch, features), and for each sample how much of its inputs they leave out."""
        parts = [] if inputs.params is None else [inputs.params.double()]
        if self.components is None:
            return parts[0], torch.zeros_like(parts[0][:, 0])
        components, left_out = self.components(inputs, space)
        return torch.cat([*parts, _FIELD_SPREAD * components], dim=1), left_out

    def forward(self, u: Tensor, inputs: Inputs, query: Tensor, space: Space) -> Tensor:
        """The network's answer `u` (batch, Q, channels) at the queries, improved."""
        features, left_out = self.features(inputs, space)
        if not torch.compiler.is_exporting() and self.limit.isinf() and (left_out == _FAR).any():
            raise ValueError("x: expected values at all points of the training mesh, for a process")
        trust = _fading(left_out, self.limit)[:, None, None]
        networks_say, at_nodes = torch.ones_like(u[:, :1]), torch.zeros_like(u[:, :1])
        for process in self.processes:
            values, say = process(features)
            say = trust * say
            networks_say, at_nodes = networks_say - process.replaces * say, at_nodes + say * values
        return networks_say * u + space.interpolate(at_nodes, self.nodes, query)


def within(state: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The entries of one part of a module."""
    return {name.removeprefix(prefix): t for name, t in state.items() if name.startswith(prefix)}


def _fading(size: Tensor, limit: Tensor) -> Tensor:
    """1 up to the limit, and 0 from twice the limit."""
    return (2 - size / limit).clamp(0, 1)


def _are_just(sites: Tensor, inputs: Inputs) -> bool:
    return inputs.mask is None and torch.equal(sites, inputs.pos)
