"""Where probes tell most about what is to be recovered, as the linear estimate sees it."""

from itertools import product
from typing import Any

import numpy as np
import scipy
import torch
from torch import Tensor

from ..data import Dataset, Samples
from ..data.samples import collate
from ..evaluation.errors import Errors
from ..evaluation.linear import GappyPOD, few_cases
from ..tasks import Sensors, regions

Layout = list[int]  # of the candidates

_MAX_VALUES = 2**25  # that are held for all candidates; beyond that, some candidates are drawn
_GOALS = 128  # the leading directions of the answer, whose errors count
# The noise that a search assumes. More of it favours layouts that need no fine differences.
_NOISES = (1e-8, 1e-5, 1e-3, 1e-1)
_SWEEPS = 2
# Pivoted QR takes so many modes for each probe.
_QR_MODES = (1, 2, 4, 8, 16)
# Samples and queries, for choices and for the errors that are reported.
_VALIDATED, _TESTED = (64, 512), (512, 4096)


class Placer:
    """Searches among the mesh's points in the task's region that lie in any `allowed` box."""

    def __init__(
        self, task: Sensors, samples: dict[str, Dataset], allowed: list[regions.Region], seed: int
    ) -> None:
        self.task, self.rng = task, np.random.default_rng(seed)
        self.linear = linear = GappyPOD.of(task, samples["train"])
        self.points, self.times = task.places(linear.sites), task.reading_times()
        inside = [regions.inside(self.points, box)[0] for box in allowed or [()]]
        index = torch.cat(inside).unique()
        scores, _, values = linear.seen(self._at(linear.x_modes, index[:1])).shape
        size = values * (scores + values + _GOALS)
        drawn = self.rng.permutation(len(index))[: max(_MAX_VALUES // size, 64)]
        self.candidates = index[np.sort(drawn)]
        self.modes = self._at(linear.x_modes, self.candidates)
        self.seen = linear.seen(self.modes)
        self.val = self._cases(samples["val"], *_VALIDATED)
        self.test = self._cases(samples.get("test", samples["val"]), *_TESTED)
        self.goals = self._goals()
        # Of each candidate's readings: with each other, and with the goals.
        self.covariance = torch.einsum("scm,scn->cmn", self.seen, self.seen)
        self.with_goals = torch.tensordot(self.seen, self.goals, ([0], [0]))

    def places(self, layout: Layout) -> Tensor:
        return self.points[0, self.candidates[layout]]

    def deviation(self) -> Tensor:
        """Of the first observed channel at each of the `points`, over samples and times."""
        variances = self.linear.x_modes[..., 0].square().sum(0).view(-1, self.points.shape[1])
        return variances.mean(0).sqrt() * self.linear.deviation[0]

    def best(self, count: int) -> Layout:
        """With the most telling probe first."""
        noises = sorted({max(noise, self.task.noise**2) for noise in _NOISES})
        greedy = {noise: self._greedy(count, noise) for noise in noises}
        noise = min(greedy, key=lambda noise: self._validated(greedy[noise])[0])
        start = self._best_of([greedy[noise], self.pivoted_qr(count)])
        layout = self._best_of([start, self._exchanged(start, noise)])
        return self._greedy(count, noise, among=layout)

    def pivoted_qr(self, count: int) -> Layout:
        """The first pivots of the leading modes, with their number and scaling validated."""
        layouts = []
        for per_probe, is_scaled in product(_QR_MODES, (False, True)):
            modes = self.modes[: per_probe * count].flatten(1)
            modes = modes if is_scaled else modes / modes.norm(dim=1, keepdim=True).clamp_min(1e-30)
            pivots = scipy.linalg.qr(modes.numpy(), mode="r", pivoting=True)[1]
            layouts.append([*dict.fromkeys((pivots // self.modes.shape[2]).tolist())][:count])
        return self._best_of(layouts)

    def random(self, count: int) -> Layout:
        return self.rng.choice(len(self.candidates), count, replace=False).tolist()

    def error(self, layout: Layout) -> float:
        """The linear estimate's relative L2 error on the test samples, with its ridge validated."""
        cases = self._read(self.test, layout)
        answers = self.linear.mean(self.linear.fit(cases), cases, self._validated(layout)[1])
        return _relative_error(answers, cases).nanmean().item()

    def _at(self, values: Tensor, points: Tensor) -> Tensor:
        """From (rows, sites, channels) to (rows, points, times × channels)."""
        frames = values.unflatten(1, (-1, self.points.shape[1]))
        return frames[:, :, points].transpose(1, 2).flatten(2)

    def _goals(self) -> Tensor:
        """(scores, goals): what each score adds to the scored answer, in a short basis."""
        linear = self.linear
        modes = self.task.scored(Samples({"query": linear.nodes, "y": linear.y_modes})).y.double()
        sizes = (linear.y_mean.square() + linear.y_modes.square().sum(0)).mean((0, 1))
        fields = [part.sum().expand(len(part)) for part in sizes.split([*self.val.fields.values()])]
        modes = (modes / torch.cat(fields).sqrt().clamp_min(1e-30)).flatten(1)
        variances, vectors = torch.linalg.eigh(modes @ modes.T)
        goals = (vectors * variances.clamp_min(0).sqrt())[:, -_GOALS:]
        return linear.on_the_modes(torch.eye(len(self.seen), dtype=goals.dtype)) @ goals

    def _gains(self, layout: Layout, noise: float, among: Any = slice(None)) -> Tensor:
        """By how much candidates would lower the expected squared error, beside the layout."""
        covariance, with_goals = self.covariance[among], self.with_goals[among]
        if layout:  # less what the layout's own readings explain
            known, sizes, _ = torch.linalg.svd(self.seen[:, layout].flatten(1), full_matrices=False)
            known = known * sizes / (sizes.square() + noise).sqrt()
            explained = torch.tensordot(self.seen[:, among], known, ([0], [0]))
            covariance = covariance - explained @ explained.mT
            with_goals = with_goals - explained @ (known.T @ self.goals)
        root = torch.linalg.cholesky(covariance + noise * torch.eye(covariance.shape[1]))
        gains = torch.full([len(self.candidates)], -torch.inf, dtype=root.dtype)
        gains[among] = (
            torch.linalg.solve_triangular(root, with_goals, upper=False).square().sum((1, 2))
        )
        gains[layout] = -torch.inf
        return gains

    def _greedy(self, count: int, noise: float, among: Any = slice(None)) -> Layout:
        layout: Layout = []
        for _ in range(count):
            layout.append(int(self._gains(layout, noise, among).argmax()))
        return layout

    def _exchanged(self, layout: Layout, noise: float) -> Layout:
        """Each probe in turn moves to the best place beside the others."""
        for _ in range(_SWEEPS):
            before = layout
            for _ in before:
                layout = [*layout[1:], int(self._gains(layout[1:], noise).argmax())]
            if layout == before:
                break
        return layout

    def _best_of(self, layouts: list[Layout]) -> Layout:
        distinct = {frozenset(layout): layout for layout in layouts}.values()
        return min(distinct, key=lambda layout: self._validated(layout)[0])

    def _validated(self, layout: Layout) -> tuple[float, float]:
        """The error on the validation samples, and the ridge that gives it."""
        cases = self._read(self.val, layout)
        fit = self.linear.fit(cases)
        ridge = self.linear.best_ridge([fit], [cases], _relative_error)
        return _relative_error(self.linear.mean(fit, cases, ridge), cases).mean().item(), ridge

    def _cases(self, data: Dataset, count: int, queries: int) -> Samples:
        """With noisy readings of every candidate."""
        examples = few_cases(self.task.examples(data).map(self.task.scored), count, queries)
        cases = []
        for case in examples:
            if not torch.equal(case.tensors["pos"], self.linear.sites):
                raise ValueError("expected validation and test samples on the training mesh")
            x = self._at(self.task.noisy(case.tensors["x"], self.rng), self.candidates)
            cases.append(case.updated(x=x, pos=self.points))
        return collate(cases).updated(query=cases[0].output_pos)

    def _read(self, cases: Samples, layout: Layout) -> Samples:
        frames = cases.tensors["x"][:, layout].unflatten(2, (len(self.times) or 1, -1))
        pos = regions.at_times(self.places(layout)[None], self.times)
        return cases.updated(pos=pos, x=frames.transpose(1, 2).flatten(1, 2))


def _relative_error(answer: Tensor, batch: Samples) -> Tensor:
    """Each sample's, as the mean over its fields."""
    return Errors().add(answer, batch).per_field.nanmean(1).nan_to_num(0, torch.inf)
