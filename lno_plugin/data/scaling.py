"""Normalisation, channel by channel."""

import warnings
from collections.abc import Iterable, Mapping, Sequence

import torch
from torch import Tensor

from ..nn.fast.private import UncastModule
from .logs import Logarithm, Logs
from .samples import SIZE_OF, Samples

# An axis this much shorter than the longest is constant up to rounding.
_FLAT = 1e-12
_SINGLE_ROUNDING = 1e-6
# Values this many times their spread lose more than 10⁻⁴ of it in single precision.
_LARGE_OFFSET = 2**10
# Inputs are reported if they lie outside the training range by this share of it.
_FAR = {"pos": 0.25, "x": 0.5, "params": 0.5, "query_features": 0.5}


class Scaler(UncastModule):
    """(value - shift) / scale, in float64, so that a large offset costs no precision.

    `low` and `high` are the range of the training data. `needs_double` says whether an offset
    leaves single precision too few digits for what varies. Channels with `logs` are standardised
    on a logarithmic scale instead; `shift` and `scale` still describe their plain values.
    """

    shift: Tensor
    scale: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, channels: int, logs: Sequence[Logarithm] = ()) -> None:
        super().__init__()
        self.logs = Logs(channels, logs) if logs else None
        for name, start in {"shift": 0, "scale": 1, "low": torch.inf, "high": -torch.inf}.items():
            self.register_buffer(name, torch.full((channels,), start, dtype=torch.float64))
        self._count, self._squares = torch.zeros(2, channels, dtype=torch.float64)
        # Kept on the host, so that no call has to wait for a GPU to know it.
        self.needs_double = False
        self.register_load_state_dict_post_hook(_note_the_offset)

    def observe(self, values: Tensor) -> None:
        """Fit mean 0 and deviation 1 to these values (entries, channels) and all before them."""
        if len(values) == 0:
            return
        values, is_given = values.double(), ~values.isnan()  # a field may be the wall's alone
        count = is_given.sum(0, dtype=torch.float64)
        mean = values.nansum(0) / count.clamp_min(1)
        step, share = mean - self.shift, count / (self._count + count).clamp_min(1)
        self._squares += (values - mean).square().nansum(0) + self._count * share * step**2
        self._count += count
        self.shift += share * step
        self.low = torch.minimum(self.low, values.where(is_given, torch.inf).amin(0))
        self.high = torch.maximum(self.high, values.where(is_given, -torch.inf).amax(0))
        self._set_scale((self._squares / self._count).sqrt())

    def fit_box(self) -> None:
        """Map what was observed to the unit box instead."""
        self.shift = self.low.clone()
        self._set_scale(self.high - self.low)

    def _set_scale(self, spread: Tensor) -> None:
        # A constant channel has no spread; its own size keeps the result free of units.
        self.scale = spread.where(self.high > self.low, self.low.abs().where(self.low != 0, 1))

    def shrink_constants(self, fields: Mapping[str, int]) -> None:
        """A constant channel takes the least spread in its field, lest its error drown that."""
        sizes, varies = list(fields.values()), self.high > self.low
        for scale, varying in zip(self.scale.split(sizes), varies.split(sizes), strict=True):
            if varying.any():
                scale[~varying] = scale[varying].min()

    def forward(self, values: Tensor) -> Tensor:
        plain = (values - self.shift) / self.scale
        return plain if self.logs is None else self.logs(values).where(self.logs.applies, plain)

    def inverse(self, values: Tensor) -> Tensor:
        plain = values * self.scale + self.shift
        if self.logs is None:
            return plain
        return self.logs.inverse(values).where(self.logs.applies, plain)


def _note_the_offset(scaler: Scaler, _: object) -> None:
    is_large = scaler.shift.abs() > _LARGE_OFFSET * scaler.scale
    scaler.needs_double = bool((is_large & (scaler.high > scaler.low)).any())


def scaler_of(tensor: str) -> str:
    """Queries and observed points lie in one space."""
    return "pos" if tensor == "query" else tensor


def fit_scalers(batches: Iterable[Samples]) -> dict[str, Scaler]:
    scalers: dict[str, Scaler] = {}
    for batch in batches:
        for name, tensor in batch.tensors.items():
            if (key := scaler_of(name)) in SIZE_OF:
                scalers.setdefault(key, Scaler(tensor.shape[-1])).observe(batch.values(name))
    scalers["pos"].fit_box()
    return scalers


def varying_axes(box: Scaler) -> list[int]:
    """The coordinates that differ by more than rounding, such as that of a plane's z."""
    low, high = box.low, box.high
    extent, size = high - low, torch.maximum(low.abs(), high.abs())
    longest = extent.max()
    was_single = (low == low.float()) & (high == high.float())
    # A plane that was turned in single precision has errors in proportion to its sides.
    side = extent.sort().values[-2] if len(extent) > 2 else 0
    is_turned = was_single & (extent < _SINGLE_ROUNDING * side)
    # A value such as 0.05 may differ in its last digits, as a binary number or as text.
    negligible = torch.where(was_single, 1e-3, _SINGLE_ROUNDING) * longest
    is_rounded = (extent < _SINGLE_ROUNDING * size) & (extent < negligible)
    is_flat = (extent < _FLAT * longest) | is_turned | is_rounded
    return (~is_flat).nonzero()[:, 0].tolist()


def warn_if_unfamiliar(
    batch: Samples, scalers: Mapping[str, Scaler], free_axes: list[int], sees_walls: bool
) -> None:
    """A model that extrapolates gives plausible answers that mean nothing.

    Along the `free_axes`, a position may be anything.
    """
    for name in batch.tensors:
        key = scaler_of(name)
        if key not in _FAR or not len(values := batch.values(name).detach()):
            continue
        low, high = scalers[key].low.cpu(), scalers[key].high.cpu()
        least, most = values.amin(0).cpu(), values.amax(0).cpu()
        rounding = 1e-6 * (high.abs() + (high - low).max() * (key == "pos"))
        margin = torch.maximum(_FAR[key] * (high - low), rounding)
        if key == "pos":
            margin[free_axes] = torch.inf
        what, advice = name, "check their units"
        if sees_walls and key in ("x", "query_features"):
            what = f"{name} and the wall's features"
            advice = "check the units, and whether the shape is like those in training"
        for c in ((least < low - margin) | (most > high + margin)).nonzero()[:1, 0].tolist():
            warnings.warn(
                f"{what}, channel {c}: values from {least[c]:.4g} to {most[c]:.4g} lie far "
                f"outside the training range, {low[c]:.4g} to {high[c]:.4g}; {advice}",
                stacklevel=2,
            )
