"""How much a device holds at once. That follows from its kind and its total memory, never from
what happens to be free, so that runs repeat."""

from typing import NamedTuple

import torch


class Room(NamedTuple):
    """In tensor elements."""

    tile: int  # one activation of one tile
    kept: int  # all that one set of points keeps, for later stages or for backward


# A CPU's tiles stay in its cache.
CPU = Room(tile=2**20, kept=2**27)
# For accelerators that do not tell theirs.
SMALL_CARD_BYTES = 8 * 2**30


def room_on(device: torch.device) -> Room:
    """A card needs large tiles to stay busy. One activation takes 1/256 of it, which is about a
    tenth for all of a tile's. Observed points and queries may each keep a quarter."""
    if device.type == "cpu":
        # In half the precision, twice the elements fit.
        return CPU._replace(tile=2 * CPU.tile) if torch.is_autocast_enabled("cpu") else CPU
    elements = _total_bytes(device) // torch.float32.itemsize
    return Room(tile=elements // 256, kept=elements // 4)


def _total_bytes(device: torch.device) -> int:
    if device.type == "cuda" and torch.cuda.is_available():  # a traced tensor needs no real card
        return torch.cuda.get_device_properties(device).total_memory
    return SMALL_CARD_BYTES
