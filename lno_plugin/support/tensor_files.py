"""Safetensors files with a checksum, since a flipped bit would pass for a weight."""

import zlib
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from .atomic import replacing


def write_tensors(path: Path, tensors: Mapping[str, Tensor], note: str = "") -> None:
    # Copies, because safetensors refuses tensors that share memory.
    own = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    with replacing(path) as partial:
        partial.write_bytes(save(own, {"note": note, "crc32": _checksum(own, note)}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], str]:
    """The tensors, and the note."""
    try:
        with safe_open(path, "pt") as file:
            metadata, names = file.metadata() or {}, file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged: {error}") from error
    note = metadata.get("note", "")
    if metadata.get("crc32") != _checksum(tensors, note):
        raise ValueError(f"{path} is damaged: its checksum does not match")
    return tensors, note


def _checksum(tensors: Mapping[str, Tensor], note: str) -> str:
    crc = zlib.crc32(note.encode())
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, crc)
    return f"{crc:08x}"
