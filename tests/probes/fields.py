"""Small families whose fields are known everywhere."""

import numpy as np
import torch

from lno_plugin.data import Dataset, Samples

AXIS, TIMES = np.linspace(0, 1, 7), np.linspace(0, 2, 9)
POINTS = np.stack(np.meshgrid(AXIS, AXIS, indexing="ij"), axis=-1).reshape(-1, 2)
PROBES = {"inlet": [0.1, 0.2], "P2": [0.9, 0.3], "P3": [0.45, 0.8], "P4": [0.7, 0.65]}


def plate(weights, t, points):
    """(..., times, points): linear in three weights, and quadratic in space."""
    t, (x, y) = np.asarray(t)[:, None], np.asarray(points).T
    return np.tensordot(weights, [np.exp(-t) * x * y, np.sin(t) * (1 - x**2), t * y**2], 1)


def plates(count, seed=0):
    weights = np.random.default_rng(seed).normal(size=(count, 3))
    return trajectories(plate(weights, TIMES, POINTS), TIMES)


def wave(t, points):
    """A probe's last readings tell its phase, and a single one does not."""
    return np.sin(0.7 * np.asarray(t)[:, None] - 2 * np.asarray(points)[:, 0])


def trajectories(values, times):
    pos = torch.tensor(POINTS)[None]
    fields = torch.tensor(values).float().mT[:, None, ..., None]
    samples = [Samples({"pos": pos, "y": y}, {"u": 1}, (7, 7), tuple(times)) for y in fields]
    return Dataset.of(samples)
