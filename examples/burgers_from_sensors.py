"""Recovers a whole solution of Burgers' equation from 300 sensors in the middle half of its time.

    python examples/burgers_from_sensors.py [FOLDER]

In a few minutes it trains a completer, a propagator and a direct model. Then it solves the
equation from a new state, writes readings as a CSV file, and lets `predict` fill in the rest.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from lno_plugin import Sensors, dataset, invert, predict
from lno_plugin.pdes.problems import burgers

SENSORS = 300
DATA = dataset("burgers", resolution=64, frames=64, n_train=1024, n_val=128)
TASK = Sensors(region=[(0.25, 0.75)], faces=[0])


def reconstruct(folder: Path, data=DATA, task=TASK, **training) -> tuple[float, float]:
    """The relative L1 error over the whole domain, and the share of it inside the intervals."""
    run = invert(data, task=task, members=1, loss="l1", out=folder / "run", **training).folder

    rng = np.random.default_rng(0)
    problem = burgers(resolution=128, viscosity=0.01, frames=128)
    truth = problem.solve([rng])[0]["y"][..., 0]
    t, x = problem.shared["time"], problem.shared["pos"][:, 0]
    frames, places = rng.integers(32, 96, SENSORS), rng.integers(0, 128, SENSORS)
    readings = pd.DataFrame({"t": t[frames], "x": x[places], "u": truth[frames, places]})
    readings.to_csv(folder / "sensors.csv", index=False)
    pd.DataFrame({"t": t.repeat(128), "x": np.tile(x, 128)}).to_csv(folder / "all.csv", index=False)

    query = folder / "all.csv"
    predict(run, folder / "sensors.csv", folder / "field.npz", query=query, overwrite=True)
    field = np.load(folder / "field.npz")
    answer, low, high = (field[name].reshape(truth.shape) for name in ("y", "y_low", "y_high"))
    return abs(answer - truth).mean() / abs(truth).mean(), ((low < truth) & (truth < high)).mean()


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else "runs/sensors")
    error, covered = reconstruct(folder, minutes=0.75)
    print(f"Error {error:.1%}; the 90 % intervals hold {covered:.0%} of the true values")
