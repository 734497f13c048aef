import numpy as np
import pytest
import torch

from lno_plugin.data import generated
from lno_plugin.pdes import darcy

SMALL = {"training": True, "resolution": 9, "n_train": 5, "n_val": 2, "n_test": 3, "seed": 0}


def test_the_solver_is_of_second_order():
    def error(resolution):
        x, y = darcy.grid(resolution).transpose(2, 0, 1)
        a, u = 1 + x + 2 * y, np.sin(np.pi * x) * np.sin(2 * np.pi * y)
        u_x = np.pi * np.cos(np.pi * x) * np.sin(2 * np.pi * y)
        u_y = 2 * np.pi * np.sin(np.pi * x) * np.cos(2 * np.pi * y)
        return abs(darcy.solve(a, 5 * np.pi**2 * a * u - u_x - 2 * u_y) - u).max()

    assert error(17) / error(33) == pytest.approx(4, rel=0.03)


def test_the_solver_gives_the_known_centre_value_of_a_uniform_square():
    assert darcy.solve(np.ones((65, 65)))[32, 32] == pytest.approx(0.0736714, rel=3e-4)


def test_a_seed_is_one_medium_at_every_resolution():
    coarse, fine = (darcy.random_permeability(np.random.default_rng(3), n) for n in (17, 33))
    np.testing.assert_array_equal(coarse, fine[::2, ::2])
    assert set(coarse.ravel()) == {3, 12}


def test_splits_share_no_sample_and_the_test_set_does_not_depend_on_the_others():
    splits = generated.darcy(**SMALL).samples
    assert len(torch.cat([s.y for s in splits.values()]).unique(dim=0)) == 10
    assert torch.equal(
        generated.darcy(**SMALL | {"n_train": 6}).samples["test"].y, splits["test"].y
    )


def test_the_cache_serves_the_same_settings_only(monkeypatch):
    first = generated.darcy(**SMALL).samples["train"]
    monkeypatch.setattr(darcy, "solve", lambda a: 1 / 0)
    assert torch.equal(generated.darcy(**SMALL).samples["train"].y, first.y)
    for other in ({"seed": 77}, {"resolution": 8}, {"n_val": 77}):
        with pytest.raises(ZeroDivisionError):
            generated.darcy(**SMALL | other)
