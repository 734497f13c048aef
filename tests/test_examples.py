from dataclasses import replace

import numpy as np
import pytest

from examples import (
    burgers_from_sensors,
    custom_loss,
    message_passing,
    neuralop_trainer,
    openfoam_least_drag,
    physics_informed,
)
from lno_plugin import dataset
from tests.helpers import TINY_SIZES


@pytest.mark.filterwarnings("ignore:.*received unexpected keyword arguments")
@pytest.mark.parametrize(("problem", "error"), [("darcy", 0.25), ("burgers", 0.2)])
def test_neuralop_trainer(real_data, problem, error):
    result = neuralop_trainer.train(problem, real_data / f"neuralop-{problem}", epochs=2)
    assert result["16_l2"] < error


def test_physics_informed():
    assert physics_informed.error(epochs=7) < 0.1


def test_custom_loss():
    left, elsewhere = custom_loss.errors(custom_loss.mostly_left, epochs=3)
    assert left < 0.8 * elsewhere < 0.2


def test_message_passing(real_data):
    folder, steps = real_data / "pina-holed-poisson", np.arange(200) / 200
    assert (
        message_passing.train(folder, True, steps) < message_passing.train(folder, False, steps) / 2
    )


def test_burgers_from_sensors(tmp_path):
    data = dataset("burgers", n_train=128, n_val=8, n_test=2, resolution=16, frames=16)
    task = replace(burgers_from_sensors.TASK, share=(0.5, 1))
    training = {"model_options": TINY_SIZES, "epochs": 8}
    error, covered = burgers_from_sensors.reconstruct(tmp_path, data, task, **training)
    assert error < 0.3
    assert covered > 0.7


def test_the_bodies_of_the_drag_example_have_one_area():
    for seed in range(3):
        wall = openfoam_least_drag.body(**openfoam_least_drag.random_variables(seed))["wall"]
        assert wall.det().sum().item() / 2 == pytest.approx(openfoam_least_drag.AREA)
