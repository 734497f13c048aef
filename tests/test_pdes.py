import numpy as np
import pytest
import scipy.integrate
import scipy.io
import torch

from lno_plugin.datasets import generated
from lno_plugin.pdes import burgers, darcy, elasticity, navier_stokes, problems
from tests.helpers import whole

SMALL = {"training": True, "resolution": 9, "n_train": 5, "n_val": 2, "n_test": 3, "seed": 0}


@pytest.mark.parametrize("shift", [0, 0.3], ids=["zero boundary", "given boundary"])
def test_the_solver_is_of_second_order(shift):
    def error(resolution):
        x, y = darcy.grid(resolution).transpose(2, 0, 1) + shift
        a, u = 1 + x + 2 * y, np.sin(np.pi * x) * np.sin(2 * np.pi * y)
        u_x = np.pi * np.cos(np.pi * x) * np.sin(2 * np.pi * y)
        u_y = 2 * np.pi * np.sin(np.pi * x) * np.cos(2 * np.pi * y)
        return abs(darcy.solve(a, 5 * np.pi**2 * a * u - u_x - 2 * u_y, u) - u).max()

    assert error(17) / error(33) == pytest.approx(4, rel=0.03)


def test_the_solver_gives_the_known_centre_value_of_a_uniform_square():
    assert darcy.solve(np.ones((65, 65)))[32, 32] == pytest.approx(0.0736714, rel=3e-4)


def test_a_seed_is_one_medium_at_every_resolution():
    coarse, fine = (darcy.random_permeability(np.random.default_rng(3), n) for n in (17, 33))
    np.testing.assert_array_equal(coarse, fine[::2, ::2])
    assert set(coarse.ravel()) == {3, 12}


def test_splits_share_no_sample_and_the_test_set_does_not_depend_on_the_others():
    splits = {name: whole(data) for name, data in generated.darcy(**SMALL).samples.items()}
    assert len(torch.cat([s.y for s in splits.values()]).unique(dim=0)) == 10
    assert torch.equal(
        whole(generated.darcy(**SMALL | {"n_train": 6}).samples["test"]).y, splits["test"].y
    )


def test_the_cache_serves_the_same_settings_only(monkeypatch):
    first = whole(generated.darcy(**SMALL).samples["train"])
    monkeypatch.setattr(darcy, "solve", lambda a: 1 / 0)
    assert torch.equal(whole(generated.darcy(**SMALL).samples["train"]).y, first.y)
    for other in ({"seed": 77}, {"resolution": 8}, {"n_val": 77}):
        with pytest.raises(ZeroDivisionError):
            generated.darcy(**SMALL | other)


def test_burgers_agrees_with_an_outside_solution(real_data):
    outside = scipy.io.loadmat(real_data / "raissi-burgers/burgers_shock.mat")
    x = torch.arange(8 * 255, dtype=torch.float64) / (4 * 255) - 1  # every 8th is one of theirs
    u = burgers.solve(-torch.sin(torch.pi * x), outside["t"][:, 0], 0.01 / np.pi, 2.5e-4, length=2)
    np.testing.assert_allclose(u[:, ::8], outside["usol"][:-1].T, atol=1e-4)


def test_burgers_agrees_with_cole_hopf():
    x, nu = torch.arange(128, dtype=torch.float64) / 128, 0.05

    def exact(t):
        decay, phase = np.exp(-4 * np.pi**2 * nu * t), 2 * torch.pi * x
        return 4 * np.pi * nu * decay * phase.sin() / (1.2 + decay * phase.cos())

    torch.testing.assert_close(burgers.solve(exact(0), [0, 0.3], nu, 5e-4)[1], exact(0.3))


def test_each_burgers_sample_loses_energy_at_the_rate_of_its_own_viscosity():
    rngs = [np.random.default_rng(seed) for seed in range(3)]
    samples = problems.burgers(128, [0.05, 0.2], frames=201).solve(rngs)
    for sample in samples:
        u = sample["y"][..., 0]
        u_x = np.fft.irfft(2j * np.pi * np.arange(65) * np.fft.rfft(u))
        dissipated = scipy.integrate.simpson(2 * (u_x**2).mean(1), dx=1 / 200)
        lost = (u[0] ** 2 - u[-1] ** 2).mean()
        assert lost / dissipated == pytest.approx(sample["params"][0], rel=0.01)
    assert len({sample["params"][0] for sample in samples}) == 3


def test_seepage_takes_its_boundary_values_and_stays_between_them():
    (sample,) = problems.seepage(17).solve([np.random.default_rng(0)])
    head, u = sample["x"][..., 1], sample["y"][..., 0]
    boundary = np.pad(np.zeros((15, 15), bool), 1, constant_values=True)
    np.testing.assert_array_equal(u[boundary], head[boundary])
    assert u[boundary].min() < u[~boundary].min() < u[~boundary].max() < u[boundary].max()


def solve_burgers(step):
    u = burgers.random_state(np.random.default_rng(0), 64)
    return burgers.solve(u, [0, 0.2], 0.05, step / 20)


def solve_flow(step):
    w = 5 * navier_stokes.random_vorticity(np.random.default_rng(0), 32)
    return navier_stokes.solve(w, [0, 1], 1e-3, step, navier_stokes.diagonal_forcing(32))


@pytest.mark.parametrize("solve", [solve_burgers, solve_flow])
def test_the_spectral_solvers_are_of_fourth_order_in_time(solve):
    coarse, medium, fine = (solve(2.0**-k) for k in (4, 5, 6))
    assert ((coarse - medium).norm() / (medium - fine).norm()).log2() == pytest.approx(4, abs=0.2)


def torus(n):
    return torch.from_numpy(2 * np.pi * darcy.grid(n + 1)[:-1, :-1]).unbind(-1)


def test_navier_stokes_lets_the_taylor_green_vortex_decay():
    x, y = torus(16)
    w = 2 * x.sin() * y.sin()
    solution = navier_stokes.solve(w, [0, 1], 0.01, 0.05, 0 * w)[1]
    torch.testing.assert_close(solution, w * np.exp(-8 * np.pi**2 * 0.01))


def test_navier_stokes_advects_the_right_way():
    x, y = torus(16)
    w = x.sin() + (2 * y).sin()  # u = cos(2y) / 4π, v = -cos(x) / 2π
    advection = (0.5 - 2) * x.cos() * (2 * y).cos()
    torch.testing.assert_close(navier_stokes.solve(w, [0, 0.1], 0, 0.05, advection)[1], w)


def test_random_states_have_their_stated_covariance():
    rng = np.random.default_rng(0)
    u = torch.stack([burgers.random_state(rng, 8) for _ in range(4000)])
    kernel = np.exp(-2 * np.sin(np.pi * np.arange(8) / 8) ** 2)
    np.testing.assert_allclose((u[:, :1] * u).mean(0), kernel, atol=0.06)


def test_elasticity_converges_to_kirschs_solution():
    a, nu = 0.15, elasticity.POISSON_RATIO
    kappa = (3 - nu) / (1 + nu)

    def kirsch(p):  # an infinite plate under a stress of 1 along x
        r, t = np.hypot(*(p - 0.5)) / a, np.arctan2(p[1] - 0.5, p[0] - 0.5)
        ux = r * (kappa + 1) * np.cos(t) + 2 / r * ((1 + kappa) * np.cos(t) + np.cos(3 * t))
        uy = r * (kappa - 3) * np.sin(t) + 2 / r * ((1 - kappa) * np.sin(t) + np.sin(3 * t))
        return (
            a
            * (1 + nu)
            / 4
            * np.stack([ux - 2 / r**3 * np.cos(3 * t), uy - 2 / r**3 * np.sin(3 * t)])
        )

    def error_and_peak(n):
        angle = 2 * np.pi * np.arange(2 * n) / (2 * n)
        hole = 0.5 + a * np.stack([np.cos(angle), np.sin(angle)], axis=-1)
        points, triangles = elasticity.mesh_plate(hole, 1 / n)
        u, stress = elasticity.solve(
            points, triangles, lambda p: abs(p - 0.5).max(0) == 0.5, kirsch
        )
        return np.sqrt(np.mean((u - kirsch(points.T).T) ** 2)), stress[n // 2, 0]

    (coarse, _), (fine, peak) = error_and_peak(24), error_and_peak(48)
    assert np.log2(coarse / fine) > 1.9  # the polygonal hole limits it to second order
    assert peak == pytest.approx(3, rel=0.03)


def test_every_random_hole_is_meshed_whole_with_its_own_number_of_points():
    counts = set()
    for seed in range(30):
        hole = elasticity.random_hole(np.random.default_rng(seed), 1 / 16)
        points, triangles = elasticity.mesh_plate(hole, 1 / 16)
        area = abs(np.linalg.det(points[triangles[:, 1:]] - points[triangles[:, :1]])).sum() / 2
        removed = np.linalg.det(np.stack([hole, np.roll(hole, -1, 0)], axis=1)).sum() / 2
        assert area == pytest.approx(1 - removed)
        counts.add(len(points))
    assert len(counts) > 5
