"""FNO's spectral convolution, right on every grid whichever neuraloperator is installed."""

from typing import Any

import torch
from neuralop.layers.spectral_convolution import SpectralConv
from torch import Tensor, nn


class SpectralConvolution(SpectralConv):
    """Multiplies each of the lowest frequencies by a matrix of its own, and drops the others.

    It has the weights of neuraloperator's dense `SpectralConv`, and on even sides its results. On
    an odd side, release 2.0.0 writes each frequency to its neighbour, and takes a neighbour's
    matrix if the side is shorter than `n_modes`. Weights that were trained so have learnt around
    that: a state dict that does not say otherwise sets `off_by_one`, which repeats both faults.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # As real pairs, which the fused AdamW can take.
        pairs = torch.view_as_real(self.weight.to_tensor().detach()).clone()  # type: ignore[has-type]
        self.weight = nn.ParameterDict({"pairs": pairs})
        self.off_by_one = False
        self.register_load_state_dict_pre_hook(_assume_off_by_one)

    def forward(self, x: Tensor, output_shape: None = None) -> Tensor:
        """(batch, channels, *sides) to the same."""
        sides, axes = x.shape[2:], tuple(range(2, x.ndim))
        pairs = self.weight["pairs"]
        spectrum = torch.fft.rfftn(x.to(pairs.dtype), dim=axes, norm="forward")
        read, written, matrices = self._frequencies(spectrum)
        weight = torch.view_as_complex(pairs)[:, :, *matrices]
        mixed = torch.zeros_like(spectrum)
        mixed[:, :, *written] = torch.einsum("bi...,io...->bo...", spectrum[:, :, *read], weight)
        return torch.fft.irfftn(mixed, s=sides, dim=axes, norm="forward") + self.bias

    def _frequencies(self, spectrum: Tensor) -> tuple[tuple[Any, ...], ...]:
        """The indices of the kept frequencies: in the input, in the output and in the weights."""
        *sides, last_side = spectrum.shape[2:]
        *n_modes, last_modes = self.n_modes
        read, written, matrices = [], [], []
        for side, modes in zip(sides, n_modes, strict=True):
            count = min(side, modes)
            frequencies = torch.arange(count, device=spectrum.device) - count // 2
            first_matrix, targets = modes // 2 - count // 2, frequencies
            if self.off_by_one and side % 2 == 1:
                first_matrix, targets = (modes - count) // 2, frequencies - 1
            read.append(frequencies)
            written.append(targets)
            matrices.append(slice(first_matrix, first_matrix + count))
        # A real field's spectrum has no negative frequencies on its last axis.
        count = min(last_side, last_modes)
        last = torch.arange(count, device=spectrum.device)
        return (
            torch.meshgrid(*read, last, indexing="ij"),
            torch.meshgrid(*written, last, indexing="ij"),
            (*matrices, slice(count)),
        )

    def get_extra_state(self) -> Tensor:
        return torch.tensor(float(self.off_by_one))

    def set_extra_state(self, state: Tensor) -> None:
        self.off_by_one = bool(state)


def _assume_off_by_one(_: nn.Module, state: dict[str, Tensor], prefix: str, *__: Any) -> None:
    if f"{prefix}weight.pairs" in state:
        state.setdefault(f"{prefix}_extra_state", torch.tensor(1.0))
