"""Fits the kernel stage to a trained network, and keeps as much of it as validation favours."""

from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..data import Dataset, Samples
from ..evaluation.errors import channels_of
from ..evaluation.scoring import errors_of
from ..surrogate import Surrogate, process
from ..surrogate.kernel_stage import Components, KernelStage, Process

MAX_SAMPLES = 1024
MAX_VALUES = 2**25  # of the samples' inputs, and of their targets
MIN_SAMPLES = 4
MAX_SHARE = 0.15  # of the budget
# The kernel's scales are fitted to so many of the samples, at a cost that is cubic in them.
_MAX_FOR_KERNEL = 400
_ALWAYS_AFFORDED = 64
_MAX_JUDGED = 128
# A field keeps a blend whose loss is at most this share of the network's.
_WORTHWHILE = 0.97
_NEGLIGIBLE = 0.05  # as a share of the input fields' spread
_NEAR_ZERO = 3  # deviations; a mean beyond that is an offset, such as of a temperature in kelvin
_BLENDS = torch.tensor([w for w in product(range(21), repeat=2) if sum(w) <= 20]).double() / 20


class Size(NamedTuple):
    """The training examples that the stage takes, and the seconds that are set aside for it."""

    samples: int
    seconds: float


class _Table(NamedTuple):
    """Examples, stacked. `answers` are the network's, and like `targets` in its own units."""

    batch: Samples
    targets: Tensor
    answers: Tensor
    sizes: Tensor  # (samples, channels): what each error is relative to


def size_of(surrogate: Surrogate, examples: Dataset, seconds: float) -> Size | None:
    """For a budget of so many seconds; None if the examples do not suit the stage."""
    first = examples[[0]]
    names = first.tensors.keys()
    has_plain_inputs = names & {"x", "params"} and not names & {"query_features", "on_wall"}
    if surrogate.task.from_readings or not surrogate.mesh or not has_plain_inputs:
        return None
    values = max(first.tensors[name].numel() for name in names & {"x", "y"})
    count = min(len(examples), MAX_SAMPLES, MAX_VALUES // values)
    while count > _ALWAYS_AFFORDED and _seconds(count, first) > MAX_SHARE * seconds:
        count = count * 3 // 4
    if count < MIN_SAMPLES or not _share_points(examples, first):
        return None
    return Size(count, min(_seconds(count, first), MAX_SHARE * seconds))


@torch.no_grad()
def add_stage(surrogate: Surrogate, examples: Dataset, val: Dataset | None, count: int) -> None:
    """Of the answers that are mixes of the network's, a process on the data's, and the network's
    plus a process on its residuals, each field gets the best on `val`.

    Without `val`, each training example is estimated from the others, which flatters the network.
    """
    known = _table(surrogate, _some(examples, count))
    stage, features = _empty_stage(surrogate, known)
    held_out = _some(surrogate.task.examples(val), _MAX_JUDGED) if val else None
    if held_out and not _share_points(held_out, known.batch):
        return
    judged = _table(surrogate, held_out) if held_out else known

    asked, left_out = _features(surrogate, stage, judged)
    stage.limit = (2 * left_out.max() + _NEGLIGIBLE).to(stage.limit)

    candidates, changes = [], []
    for replaces in (True, False):
        candidate = _process(surrogate, features, known, replaces)
        if held_out:
            weights = process.estimate(candidate.kernel, features, candidate.white, asked).weights
        else:
            weights = process.leaving_one_out(candidate.white).weights
        candidates.append(candidate)
        values = candidate.origin + torch.tensordot(weights, candidate.values.double(), 1)
        changes.append(values - replaces * judged.answers)

    shares, gain = _blend(judged, torch.stack(changes), surrogate.description.fields)
    for candidate, own in zip(candidates, shares, strict=True):
        candidate.shares = own
        # A network carries over to new input fields, but knows no more of rare parameters.
        if stage.components is not None:
            candidate.limit = _limit(candidate, gain)
        if own.any():
            stage.processes.append(candidate)
    if len(stage.processes):
        _keep_unless_worse_in_rollouts(surrogate, stage, val)


@torch.no_grad()
def add_stage_alone(surrogate: Surrogate, examples: Dataset, count: int) -> None:
    """A process on the data, with all the say."""
    known = _table(surrogate, _some(examples, count))
    stage, features = _empty_stage(surrogate, known)
    stage.processes.append(_process(surrogate, features, known, replaces=True))
    surrogate.stage = stage.to(surrogate.device)


def _seconds(count: int, example: Samples) -> float:
    """By rule, so that runs repeat: about what one core takes for two kernels, two
    factorisations and the network's answers."""
    kernels = 2 * process.FITTING_STEPS * (1e-3 + 4.5e-10 * min(count, _MAX_FOR_KERNEL) ** 3)
    answer = 1e-3 + 4e-7 * example.tensors["pos"].shape[1] + 1e-6 * example.y.shape[1]
    return kernels + 4e-10 * count**3 + count * answer


def _some(examples: Dataset, count: int) -> Dataset:
    """In a random order, so that the first few stand for all."""
    return examples.subset(np.random.default_rng(0).permutation(len(examples))[:count].tolist())


def _share_points(examples: Dataset, first: Samples) -> bool:
    """Samples on one mesh may still differ in their times, or be held out on another."""

    def is_alike(batch: Samples) -> bool:
        pairs = (batch.tensors["pos"], first.tensors["pos"]), (batch.output_pos, first.output_pos)
        has_masks = batch.tensors.keys() & {"mask", "query_mask"}
        return not has_masks and all(
            torch.equal(a[:1], b[:1]) and (a == a[:1]).all() for a, b in pairs
        )

    return all(map(is_alike, examples.batches()))


def _table(surrogate: Surrogate, examples: Dataset) -> _Table:
    targets, answers = [], []
    for batch in examples.batches():
        on_device = batch.to(surrogate.device)
        targets.append(surrogate.network_target(on_device).float().cpu())
        answers.append(surrogate.network_answer(on_device).float().cpu())
    whole, scaler = examples[range(len(examples))], surrogate.scalers["y"]
    sizes = (whole.y / torch.hypot(scaler.scale, scaler.shift).cpu()).norm(dim=1)
    return _Table(whole, torch.cat(targets), torch.cat(answers), sizes)


def _empty_stage(surrogate: Surrogate, known: _Table) -> tuple[KernelStage, Tensor]:
    """A stage with no process yet, and the known samples' features."""
    inputs = surrogate.stage_inputs(known.batch.updated(y=None).to(surrogate.device))
    components = None
    if inputs.x is not None:
        components = Components.fit(inputs.x[:_MAX_FOR_KERNEL].cpu(), inputs.pos[:1].cpu())
    nodes = surrogate.in_space(known.batch.output_pos[:1].to(surrogate.device))
    stage = KernelStage(nodes, components, []).to(surrogate.device)
    return stage, _features(surrogate, stage, known)[0]


def _features(surrogate: Surrogate, stage: KernelStage, table: _Table) -> tuple[Tensor, Tensor]:
    inputs = surrogate.stage_inputs(table.batch.updated(y=None).to(surrogate.device))
    features, left_out = stage.features(inputs, surrogate.space)
    return features.cpu(), left_out.cpu()


def _process(surrogate: Surrogate, features: Tensor, known: _Table, replaces: bool) -> Process:
    """On the data if it `replaces` the network, and else on the network's residuals."""
    origin = _true_zero(surrogate) if replaces else torch.zeros(known.targets.shape[-1])
    values = known.targets - (origin if replaces else known.answers)
    first = slice(_MAX_FOR_KERNEL)
    fields = [
        process.Field(values[first, :, channels], _joint(known.sizes[first, channels]))
        for channels in channels_of(known.batch.fields).values()
    ]
    kernel = process.Kernel.fit(features[first], fields)
    return Process(
        **kernel._asdict(),
        known=features,
        values=values,
        origin=origin,
        shares=features.new_ones(values.shape[-1]),
        replaces=features.new_tensor(replaces),
        limit=features.new_tensor(torch.inf),
    )


def _true_zero(surrogate: Surrogate) -> Tensor:
    """In the network's units, for the channels that come near it; for the others, their mean."""
    scaler = surrogate.scalers["y"]
    zero = -scaler.shift / scaler.scale
    is_near = (zero.abs() < _NEAR_ZERO) & (not surrogate.description.increments)
    if scaler.logs is not None:
        is_near &= ~scaler.logs.applies
    return zero.where(is_near, 0).float().cpu()


def _blend(judged: _Table, changes: Tensor, fields: dict[str, int]) -> tuple[Tensor, float]:
    """The best shares (2, channels) of two changes to the network's answers, and by what factor
    they lower the loss of the field that gains most."""
    terms = torch.cat([(judged.answers - judged.targets)[None], changes])
    mixes = torch.cat([torch.ones(len(_BLENDS), 1), _BLENDS], dim=1)
    shares, gain = changes.new_zeros(2, changes.shape[-1]), 1.0
    for channels in channels_of(fields).values():
        products = torch.einsum("asnc,bsnc->sab", terms[..., channels], terms[..., channels])
        errors = torch.einsum("ma,sab,mb->ms", mixes, products, mixes).clamp_min(1e-300).sqrt()
        losses = (errors / _joint(judged.sizes[:, channels])).mean(1)
        if losses.min() <= _WORTHWHILE * losses[0]:
            shares[:, channels] = _BLENDS[losses.argmin(), :, None]
            gain = max(gain, (losses[0] / losses.min()).clamp_max(1e6).item())
    return shares, gain


def _joint(sizes: Tensor) -> Tensor:
    """Of several channels. As in the loss, no sample counts as nearly zero."""
    joint = sizes.norm(dim=1)
    return joint.clamp_min(0.01 * joint.mean() + 1e-30)


def _limit(fitted: Process, gain: float) -> Tensor:
    """A process's error grows with the root of its variance, so this is about where it would
    err twice as much as the network usually does. Usual samples stay below it in any case."""
    variances = process.leaving_one_out(fitted.white).variance
    return torch.maximum(variances.median() * (2 * gain) ** 2, variances.quantile(0.95))


def _keep_unless_worse_in_rollouts(
    surrogate: Surrogate, stage: KernelStage, val: Dataset | None
) -> None:
    """A better single step can make a worse course."""
    task, errors = surrogate.task, []
    some = val.subset(range(min(len(val), 16))) if val else None
    for candidate in (None, stage.to(surrogate.device)):
        surrogate.stage = candidate
        if some and task.n_calls(task.case(some.item(0))) > 1:
            errors.append(errors_of(surrogate.predict, task, some).per_sample.nanmean())
    if errors and not errors[1] < errors[0]:
        surrogate.stage = None
