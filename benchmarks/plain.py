"""The equations, transcribed with no thought for speed: the tests' oracle and the baseline.

Both models take `pos` and `query` per sample, and share no code with the package.
"""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class MLP(nn.Module):
    def __init__(self, inputs: int, width: int, outputs: int, depth: int) -> None:
        super().__init__()
        self.input = nn.Linear(inputs, width)
        self.hidden = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        self.output = nn.Linear(width, outputs)

    def forward(self, x: Tensor) -> Tensor:
        h = F.gelu(self.input(x))
        for layer in self.hidden:
            h = h + F.gelu(layer(h))
        return self.output(h)


def attention(q: Tensor, k: Tensor, v: Tensor, n_heads: int) -> Tensor:
    q, k, v = (t.unflatten(-1, (n_heads, -1)).transpose(1, 2) for t in (q, k, v))
    return ((q @ k.mT / q.shape[-1] ** 0.5).softmax(-1) @ v).transpose(1, 2).flatten(2)


class Block(nn.Module):
    def __init__(self, width: int, n_heads: int) -> None:
        super().__init__()
        self.n_heads = n_heads
        self.self_attn = nn.ModuleDict(
            {name: nn.Linear(width, width) for name in ("Wq", "Wk", "Wv", "proj")}
        )
        self.ln1, self.ln2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, z: Tensor) -> Tensor:
        h = self.ln1(z)
        q, k, v = (self.self_attn[name](h) for name in ("Wq", "Wk", "Wv"))
        z = z + self.self_attn["proj"](attention(q, k, v, self.n_heads))
        return z + self.mlp(self.ln2(z))


class PlainLNO(nn.Module):
    """The published model, with the parameter names of the authors' checkpoints."""

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 1,
        pos_dim: int = 2,
        width: int = 128,
        n_latents: int = 256,
        n_layers: int = 4,
        n_heads: int = 8,
        depth: int = 2,
    ) -> None:
        super().__init__()
        self.trunk_projector = MLP(pos_dim, width, width, depth)
        self.branch_projector = MLP(pos_dim + in_channels, width, width, depth)
        self.attention_projector = MLP(width, width, n_latents, depth)
        self.attn_blocks = nn.Sequential(*(Block(width, n_heads) for _ in range(n_layers)))
        self.out_mlp = MLP(width, width, out_channels, depth)

    def forward(self, x: Tensor, pos: Tensor, query: Tensor | None = None) -> Tensor:
        y = self.branch_projector(torch.cat([pos, x], dim=-1))
        scores = self.attention_projector(self.trunk_projector(pos))
        z = self.attn_blocks(scores.softmax(dim=1).mT @ y)
        if query is not None:
            scores = self.attention_projector(self.trunk_projector(query))
        return self.out_mlp(scores.softmax(dim=2) @ z)


def plain_staged(
    weights: Mapping[str, Tensor], x: Tensor, pos: Tensor, query: Tensor, n_heads: int
) -> Tensor:
    """The default model at its default depth, on the unit box, from its `state_dict`."""
    w = {name.removeprefix("network."): tensor for name, tensor in weights.items()}

    def linear(name: str, h: Tensor) -> Tensor:
        return F.linear(h, w[f"{name}.weight"], w.get(f"{name}.bias"))

    def norm(name: str, h: Tensor) -> Tensor:
        return F.layer_norm(h, h.shape[-1:], w[f"{name}.weight"], w[f"{name}.bias"])

    def block(name: str, z: Tensor) -> Tensor:
        q, k, v = linear(f"{name}.qkv", norm(f"{name}.attention_norm", z)).chunk(3, dim=-1)
        z = z + linear(f"{name}.projection", attention(q, k, v, n_heads))
        hidden = F.gelu(linear(f"{name}.mlp.0", norm(f"{name}.mlp_norm", z)))
        return z + linear(f"{name}.mlp.2", hidden)

    n = pos.shape[1]
    p = 2 * torch.cat([pos, query], dim=1) - 1
    h = torch.sin(12 * linear("trunk.0", p))
    h = linear("trunk.2", h + F.gelu(linear("trunk.1.0", h)))
    y = linear("branch.3", F.gelu(linear("branch.0", torch.cat([p[:, :n], x], dim=-1))))
    z = 0
    for stage in sorted(name.removesuffix(".identity") for name in w if "identity" in name):
        distance = (p[:, :, None] - w[f"{stage}.anchors.places"]).square().sum(-1)
        reach = w[f"{stage}.anchors.log_reach"][:, 0].exp()
        scores = linear(f"{stage}.scores", h) - distance / reach**2
        values = linear(f"{stage}.to_tokens", h[:, :n] + y * (1 + h[:, :n]))
        z = z + scores[:, :n].softmax(dim=1).mT @ values + w[f"{stage}.identity"]
        z = block(f"{stage}.blocks.0", z)
        u = linear(f"{stage}.to_points", scores.softmax(dim=2) @ norm(f"{stage}.norm", z))
        h = h + u * (1 + h)
        h = h + F.gelu(linear(f"{stage}.mlp.0", h))
    return linear("head.3", F.gelu(linear("head.0", h[:, n:])))
