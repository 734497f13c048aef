import numpy as np
import pytest

from examples import burgers_from_sensors, message_passing, neuralop_trainer, physics_informed
from tests.helpers import TINY


@pytest.mark.filterwarnings("ignore:.*received unexpected keyword arguments")
@pytest.mark.parametrize(("problem", "error"), [("darcy", 0.25), ("burgers", 0.2)])
def test_neuralop_trainer(real_data, problem, error):
    result = neuralop_trainer.train(problem, real_data / f"neuralop-{problem}", epochs=2)
    assert result["16_l2"] < error


def test_physics_informed():
    assert physics_informed.train(steps=400) < 0.1


def test_message_passing(real_data):
    folder, steps = real_data / "pina-holed-poisson", np.arange(200) / 200
    assert (
        message_passing.train(folder, True, steps) < message_passing.train(folder, False, steps) / 2
    )


def test_burgers_from_sensors(tmp_path):
    data = "data.n_train=128", "data.n_val=8", "data.n_test=2", "data.resolution=16"
    training = [*data, "data.frames=16", "task.share=[0.5,1]", *TINY, "train.epochs=6"]
    error, covered = burgers_from_sensors.reconstruct(tmp_path, training)
    assert error < 0.3
    assert covered > 0.7
