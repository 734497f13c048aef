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


def plain_rotary(
    weights: Mapping[str, Tensor], x: Tensor, pos: Tensor, query: Tensor, n_heads: int
) -> Tensor:
    """The default model at its default depth, on the unit box, from its `state_dict`."""
    w = {name.removeprefix("network."): tensor for name, tensor in weights.items()}

    def linear(name: str, h: Tensor) -> Tensor:
        return F.linear(h, w[f"{name}.weight"], w[f"{name}.bias"])

    def norm(name: str, h: Tensor) -> Tensor:
        return F.layer_norm(h, h.shape[-1:], w[f"{name}.weight"], w[f"{name}.bias"])

    def as_complex(h: Tensor) -> Tensor:
        return torch.complex(*h.chunk(2, dim=-1))

    def as_real(h: Tensor) -> Tensor:
        return torch.cat([h.real, h.imag], dim=-1)

    def turned(h: Tensor, sign: int) -> Tensor:
        heads = as_complex(h.unflatten(-1, (n_heads, -1)))
        return as_real(heads * torch.exp(sign * 1j * w["trunk.attention_angles"])).flatten(2)

    def block(name: str, z: Tensor) -> Tensor:
        qkv = linear(f"{name}.qkv", norm(f"{name}.attention_norm", z))
        q, k, v = (turned(part, 1) for part in qkv.chunk(3, dim=-1))
        z = z + linear(f"{name}.projection", turned(attention(q, k, v, n_heads), -1))
        hidden = F.gelu(linear(f"{name}.mlp.0", norm(f"{name}.mlp_norm", z)))
        return z + linear(f"{name}.mlp.2", hidden)

    n = pos.shape[1]
    p = 2 * torch.cat([pos, query], dim=1) - 1
    offsets = p[:, :, None] - w["trunk.places"]  # (batch, points, tokens, d)
    scores = (-offsets.square().sum(-1) / w["trunk.log_reach"][:, 0].exp() ** 2).clamp_min(-40)
    waves = torch.exp(1j * (offsets @ w["trunk.frequencies"].T) / w["trunk.spacing"])
    encoder = scores[:, :n].softmax(dim=1)[..., None] * waves[:, :n]
    decoder = scores.softmax(dim=2)[..., None] * waves.conj()

    y = F.gelu(linear("branch.input", torch.cat([p[:, :n], x], dim=-1)))
    y = y + F.linear(x, w["branch.linear.weight"])
    z, h = 0, y.new_zeros(*p.shape[:2], y.shape[-1])
    for stage in ("stages.0", "stages.1"):
        pooled = (encoder * (y + h[:, :n])[:, :, None]).sum(1)
        z = z + linear(f"{stage}.to_tokens", as_real(pooled))
        z = block(f"{stage}.blocks.1", block(f"{stage}.blocks.0", z))
        h = h + (decoder * as_complex(linear(f"{stage}.to_points", z))[:, None]).sum(2).real
        h = h + F.gelu(linear(f"{stage}.mlp.0", h))
    h = h[:, n:]
    hidden = F.gelu(linear("head.0", h))
    u = linear("head.3", hidden + F.gelu(linear("head.2.0", hidden)))
    return u + F.linear(h, w["head.linear.weight"])
