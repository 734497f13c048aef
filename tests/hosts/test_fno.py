"""Our FNO against Fourier sums written out, on odd and even sides."""

from itertools import product

import pytest
import torch

from lno_neuralop.fno import GridFNO
from tests.invariances import assert_same

SIDES = [(7,), (8,), (7, 7), (8, 7), (7, 8), (6, 6), (3, 9), (2, 3), (5, 6, 7), (6, 3, 4)]


def small_fno(sides, **options):
    sizes = {"in_channels": 1, "out_channels": 1, "hidden_channels": 2, "n_layers": 2}
    return GridFNO(pos_dim=len(sides), **sizes | {"n_modes": 4} | options).double()


def nodes(sides):
    return torch.ones(sides).nonzero().double() / torch.tensor(sides)


class FourierSum(torch.nn.Module):
    """Σₖ Wₖ x̂ₖ exp(2πi k·p) + b over the frequencies that both the grid and the weights have."""

    def __init__(self, convolution):
        super().__init__()
        self.matrices = torch.view_as_complex(convolution.weight["pairs"])
        self.bias, self.transform = convolution.bias, convolution.transform

    def forward(self, x, output_shape=None):
        sides, modes = x.shape[2:], self.matrices.shape[2:]
        centre = [m // 2 for m in modes[:-1]] + [0]
        counts = map(min, sides[:-1], modes[:-1], strict=True)
        signed = [range(-(count // 2), (count + 1) // 2) for count in counts]
        total = 0
        for k in product(*signed, range(min(sides[-1] // 2 + 1, modes[-1]))):
            wave = torch.exp(2j * torch.pi * (nodes(sides) @ torch.tensor(k).double()))
            matrix = self.matrices[:, :, *(a + b for a, b in zip(k, centre, strict=True))]
            amplitude = (x.flatten(2) * wave.conj()).mean(-1) @ matrix
            copies = 1 if 2 * k[-1] in (0, sides[-1]) else 2  # with its complex conjugate
            total = total + copies * (amplitude[..., None] * wave).real
        return total.unflatten(2, sides) + self.bias


@pytest.mark.parametrize("options", [{}, {"n_modes": 5}, {"domain_padding": 0.2}], ids=str)
@pytest.mark.parametrize("sides", SIDES, ids=str)
def test_fno_is_its_fourier_sum(sides, options):
    model, pos = small_fno(sides, **options), nodes(sides)
    x = torch.randn(2, len(pos), 1).double()
    found = model(x, pos)
    blocks = model.fno.fno_blocks
    blocks.convs = torch.nn.ModuleList(map(FourierSum, blocks.convs))
    assert_same(found, model(x, pos))


@pytest.mark.parametrize("sides", SIDES, ids=str)
def test_a_shifted_input_gives_the_shifted_answer(sides):
    fno, image = small_fno(sides).fno, torch.randn(2, len(sides) + 1, *sides).double()
    for axis in range(2, image.ndim):
        assert_same(fno(image.roll(1, axis)), fno(image).roll(1, axis))


def test_weights_stay_with_the_convolution_that_they_were_trained_with():
    x, pos = torch.randn(1, 49, 1).double(), nodes((7, 7))

    def loaded(state):
        model = small_fno((7, 7))
        model.load_state_dict(state)
        return model

    new = small_fno((7, 7))
    old = loaded({k: v for k, v in new.state_dict().items() if not k.endswith("_extra_state")})
    assert not torch.allclose(old(x, pos), new(x, pos), rtol=1e-3)
    for model in (old, new):
        assert_same(loaded(model.state_dict())(x, pos), model(x, pos))
