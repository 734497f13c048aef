"""What was understood of the data, in a few lines for the user to check before training."""

from collections.abc import Iterable, Mapping
from itertools import islice

from ..data import Dataset, Samples
from ..data.scaling import Scaler, varying_axes
from ..io import Layout
from .splits import Splits

_SAMPLES_MEASURED = 64


def describe(splits: Splits) -> str:
    """The samples, their positions, inputs, parameters and targets, and what was masked."""
    counts = ", ".join(f"{len(data)} {name}" for name, data in splits.samples.items())
    unused = sum(map(len, splits.sources.values())) - sum(map(len, splits.samples.values()))
    if splits.hold_out.split == "frames" and splits.members:
        frames = ", ".join(f"{len(own)} {name}" for name, own in splits.members.items())
        counts = f"{len(splits.samples['train'])}, split by frames: {frames}"
    elif unused > 0:
        counts += f"; {unused} left out as copies, or by the split"
    return describe_samples(next(iter(splits.samples.values())), splits.layout, counts)


def describe_samples(data: Dataset, layout: Layout, counts: str) -> str:
    """`counts` says how many there are."""
    first = data.item(0)
    lines = {
        "samples": counts,
        "positions": _positions(data, layout),
        "frames": _frames(data),
        "inputs": _inputs(first, layout),
        "walls": _walls(data, layout),
        "parameters": _listed(first.parameters) or "none",
        "targets": _listed(first.fields),
        "masked": _masked(data, layout),
    }
    return "\n".join(f"{topic:12}{text}" for topic, text in lines.items() if text)


def _positions(data: Dataset, layout: Layout) -> str:
    first = data.item(0)
    box = Scaler(first.output_pos.shape[-1])
    for item in islice(data, _SAMPLES_MEASURED):
        for name in item.tensors.keys() & {"pos", "query"}:
            box.observe(item.values(name))
    constant = len(box.low) - len(varying_axes(box))

    text = _span(item.output_pos.shape[1] for item in data)
    if len(first.shape) > 1 and all(item.shape == first.shape for item in data):
        text = " × ".join(map(str, first.shape))
    text += f" in {len(box.low) - constant}-D"
    text += f" ({constant} of {len(box.low)} coordinates constant)" if constant else ""
    named = ", ".join(layout.names("query") or layout.coordinates)
    text += f": {first.note or named or 'a grid on the unit box'}"
    if layout.query:
        text += f"; inputs at {', '.join(layout.coordinates) or 'a grid'}"
    return text + ("; weighted" if layout.weights else "")


def _frames(data: Dataset) -> str:
    first = data.item(0)
    if not first.times:
        return ""
    count = _span(len(item.times) for item in data)
    if first.counted:
        return f"{count}, without times"
    start, end = min(item.times[0] for item in data), max(item.times[-1] for item in data)
    return f"{count}, at times from {start:.6g} to {end:.6g}"


def _inputs(first: Samples, layout: Layout) -> str:
    names = layout.names("inputs") + [f"{name} (in time)" for name in layout.names("forcing")]
    names += [f"{name} (at the targets)" for name in layout.names("query_features")]
    tensors = first.tensors.keys() & {"x", "forcing", "query_features"}
    channels = sum(first.tensors[name].shape[-1] for name in tensors)
    text = ", ".join(names) or "none"
    return f"{text}; {channels} channels" if channels > len(names) else text


def _walls(data: Dataset, layout: Layout) -> str:
    walls = [item.wall for item in data if item.wall is not None]
    if all(wall is walls[0] for wall in walls):  # walls that never change are not used
        return ""
    kind = "segments" if walls[0].shape[1] == 2 else "triangles"
    return f"{', '.join(layout.names('walls'))}: {_span(map(len, walls))} {kind}"


def _masked(data: Dataset, layout: Layout) -> str:
    hidden = total = 0
    for item in data:
        masks = [mask for mask in (item.output_mask, item.tensors.get("mask")) if mask is not None]
        hidden += max((int((~mask).sum()) for mask in masks), default=0)
        total += item.n_points
    if not hidden:
        return "nothing"
    causes = [f"{name} is false" for name in layout.names("mask") + layout.names("query_mask")]
    causes += ["values are missing"] if layout.gaps else []
    flagged = "the mesh marks ghosts or blanks" if data.item(0).mesh_file else "values are missing"
    return f"{100 * hidden / total:.3g} % of the points, where {' or '.join(causes or [flagged])}"


def _listed(channels: Mapping[str, int]) -> str:
    return ", ".join(name if n == 1 else f"{name} ({n} channels)" for name, n in channels.items())


def _span(values: Iterable[int]) -> str:
    distinct = sorted(set(values))
    return str(distinct[0]) if len(distinct) == 1 else f"{distinct[0]} to {distinct[-1]}"
