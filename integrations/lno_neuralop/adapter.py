"""The calls of FNO, GINO and FNOGNO, for a core that has the calls of LNO."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from lno_plugin.nn.box import GivenBox, SettlingBox
from lno_plugin.nn.fast.products import without_float16


class Adapter(nn.Module):
    """Comes before `BaseModel` among a model's bases.

    Shapes:
        Grids, as FNO: x (B, C, *grid) gives (B, out_channels, *output_shape). Node i of n lies
            at i/n of the way across `bounds`, so that resolutions agree.
        Point clouds, as GINO: x (B, N, C) or None, input_geom (B or 1, N, d) or (N, d), and
            output_queries likewise, give (B, Q, out_channels). A dict of queries gives a dict.

    Without `bounds`, the first call settles them: a cloud's own box, or for a grid the unit box.
    """

    def _wrap(self, core: Any, arguments: dict[str, Any]) -> None:
        self.core, self.pos_dim = core, arguments["pos_dim"]
        self.in_channels, self.out_channels = arguments["in_channels"], arguments["out_channels"]
        # Checkpoints store these: plain values load safely, a config library's lists do not.
        self._init_kwargs = arguments

    def forward(
        self,
        x: Tensor | None = None,
        output_shape: Sequence[Any] | None = None,
        *,
        input_geom: Tensor | None = None,
        output_queries: Tensor | Mapping[str, Tensor] | None = None,
        mask: Tensor | None = None,
        weights: Tensor | None = None,
        params: Tensor | None = None,
        query_features: Any = None,
        query_mask: Any = None,
        **sample: Any,
    ) -> Tensor | dict[str, Tensor]:
        """The Trainer passes a whole sample; what is left in `sample`, such as `y`, is not read."""
        observed = {"mask": mask, "weights": weights, "params": params}
        queried = {"query_features": query_features, "query_mask": query_mask}
        if sample.get("latent_features") is not None:
            warnings.warn("there is no latent grid, so latent_features are ignored", stacklevel=2)

        # On CUDA the Trainer's mixed precision is float16, and it has no gradient scaler.
        with without_float16(next(self.parameters()).device.type):
            if "in_p" in sample:
                return self._as_fnogno(sample["in_p"], sample["out_p"], sample["f"])
            if input_geom is None:
                return self._on_grid(x, output_shape, output_queries, observed | queried)
            if isinstance(output_queries, Mapping):
                return self._at_named_queries(x, input_geom, output_queries, observed, queried)
            return self._answer(x, input_geom, output_queries, **observed, **queried)

    @property
    def _box(self) -> GivenBox | SettlingBox:
        return self.core.box

    def _answer(self, x: Tensor | None, pos: Tensor, query: Any, **keywords: Any) -> Tensor:
        return self.core(x, pos, query, **keywords)

    def _at_named_queries(
        self,
        x: Tensor | None,
        pos: Tensor,
        queries: Mapping[str, Tensor],
        observed: Any,
        queried: Any,
    ) -> dict[str, Tensor]:
        if not hasattr(self.core, "encode"):
            raise ValueError(f"{type(self).__name__} answers only at its input points")
        given = {name: by_key for name, by_key in queried.items() if by_key}
        keywords = {key: {name: given[name][key] for name in given} for key in queries}
        clouds = [(queries[key], keywords[key].get("query_mask")) for key in queries]
        self._box.settle((pos, observed["mask"]), *clouds)
        latent = self.core.encode(x, pos, **observed)
        return {key: self.core.decode(latent, queries[key], **keywords[key]) for key in queries}

    def _on_grid(
        self,
        x: Tensor | None,
        output_shape: Sequence[Any] | None,
        query: Any,
        keywords: dict[str, Any],
    ) -> Tensor:
        dim = self.pos_dim
        if x is None or x.ndim != dim + 2 or x.shape[1] != self.in_channels:
            raise ValueError(
                f"x: expected a grid (batch, in_channels={self.in_channels}, then pos_dim={dim} "
                f"axes), or input_geom for a point cloud; got {x if x is None else (*x.shape,)}"
            )
        values, pos = x.flatten(2).mT, self._grid(x.shape[2:])
        if query is not None:
            return self._answer(values, pos, query, **keywords)

        # FNO also takes a shape for each of its layers; the last one counts.
        if output_shape is not None and not isinstance(output_shape[-1], int):
            output_shape = output_shape[-1]
        shape = tuple(output_shape or x.shape[2:])
        if len(shape) != dim:
            raise ValueError(f"output_shape: expected pos_dim={dim} sides, got {output_shape}")
        query = None if shape == x.shape[2:] else self._grid(shape)
        return self._answer(values, pos, query, **keywords).mT.unflatten(2, shape).contiguous()

    def _grid(self, shape: Sequence[int]) -> Tensor:
        like = next(self.parameters())
        dtype = torch.promote_types(like.dtype, torch.float32)
        axes = [torch.arange(n, dtype=dtype, device=like.device) / n for n in shape]
        shares = torch.stack(torch.meshgrid(axes, indexing="ij"), dim=-1).flatten(0, -2)
        return self._box.across(shares)

    def _as_fnogno(self, in_p: Tensor, out_p: Tensor, f: Tensor) -> Tensor:
        pos = in_p.flatten(0, -2)
        u = self._answer(f.reshape(-1, len(pos), f.shape[-1]), pos, out_p)
        return u if f.ndim > in_p.ndim else u[0]

    # BaseModel adds a non-tensor entry, which breaks nesting, DDP and the Trainer's own resume.
    state_dict = nn.Module.state_dict
    load_state_dict = nn.Module.load_state_dict

    def load_checkpoint(self, save_folder: Any, save_name: str, map_location: Any = None) -> None:
        """As in `BaseModel`, but never runs code from the file."""
        path = Path(save_folder) / f"{save_name}_state_dict.pt"
        self.load_state_dict(torch.load(path, map_location, weights_only=True))

    @classmethod
    def from_checkpoint(cls, save_folder: Any, save_name: str, map_location: Any = None) -> Self:
        """As in `BaseModel`, but never runs code from the files."""
        model = cls(
            **torch.load(Path(save_folder) / f"{save_name}_metadata.pkl", weights_only=True)
        )
        model.load_checkpoint(save_folder, save_name, map_location)
        return model
