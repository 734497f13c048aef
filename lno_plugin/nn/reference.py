"""Reads the weights of the authors' released code (L-I-M-I-T/LatentNeuralOperator)."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

_RENAMES = {
    r"trunk_projector\.output": "trunk.output",
    r"branch_projector\.output": "stages.0.to_tokens",
    r"trunk_projector": "trunk.embed",
    r"branch_projector": "branch",
    r"out_mlp\.input": "stages.0.to_points",
    r"out_mlp\.hidden": "head.1",
    r"out_mlp\.output": "head.2",
    r"attention_(projector|encoder)": "trunk.scores.0",
    r"attention_decoder": "trunk.scores.1",
    r"attn_blocks": "stages.0.blocks",
    r"self_attn\.Wq": "qkv",
    r"self_attn\.proj": "projection",
    r"ln1": "attention_norm",
    r"ln2": "mlp_norm",
}


def convert(state_dict: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The arguments of `LNO.paper` that the weights imply, and the weights under our names."""
    theirs = {key.removeprefix("module."): torch.as_tensor(v) for key, v in state_dict.items()}
    try:
        weights = {
            _rename(key): _fuse_qkv(key, theirs)
            for key in theirs
            if not re.search(r"\.W[kv]\.", key)
        }
        width, pos_dim = theirs["trunk_projector.input.weight"].shape
        arguments = {
            "in_channels": theirs["branch_projector.input.weight"].shape[1] - pos_dim,
            "out_channels": len(theirs["out_mlp.output.weight"]),
            "pos_dim": pos_dim,
            "hidden_channels": width,
            "n_latents": len(weights["trunk.scores.0.output.weight"]),
            "n_layers": sum(key.endswith(".ln1.weight") for key in theirs),
            "mlp_layers": sum(key.startswith("out_mlp.hidden") for key in theirs) // 2,
            "tied": "attention_decoder.input.weight" not in theirs,
        }
    except KeyError as missing:
        raise ValueError(
            f"expected a state_dict of the authors' LNO or LNO_triple, with the entry {missing}; "
            f"got one with {len(theirs)} entries, starting with {list(theirs)[:3]}"
        ) from None
    return arguments, weights


def _rename(key: str) -> str:
    for pattern, replacement in _RENAMES.items():
        key = re.sub(pattern, replacement, key)
    return key


def _fuse_qkv(key: str, weights: dict[str, Tensor]) -> Tensor:
    if ".Wq." not in key:
        return weights[key]
    return torch.cat([weights[key.replace(".Wq.", f".W{part}.")] for part in "qkv"])
