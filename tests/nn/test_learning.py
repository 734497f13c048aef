import torch

from lno_plugin import LNO


def test_the_published_model_learns_from_geometry_alone():
    """Each sample is a ring somewhere in the unit box; the target is the offset from its centre."""
    sizes = {"hidden_channels": 32, "n_latents": 8, "n_layers": 1, "n_heads": 2, "mlp_layers": 1}
    model = LNO.paper(in_channels=0, out_channels=2, pos_dim=2, **sizes)
    optimiser = torch.optim.Adam(model.parameters(), 3e-3, fused=True)
    angles = torch.arange(16) * torch.pi / 8
    ring = torch.stack([angles.cos(), angles.sin()], dim=-1)
    for _ in range(150):
        pos = 0.25 + 0.5 * torch.rand(8, 1, 2) + 0.25 * ring
        error = (model(None, pos) - ring).square().sum(-1).mean().sqrt()
        optimiser.zero_grad()
        error.backward()
        optimiser.step()
    assert error < 0.4  # 1 for a constant answer
