"""glibc gives a step's large tensors back to the system, and the next step waits for new pages."""

import torch

# The largest block that still moves glibc's thresholds, with room for its own header.
_BLOCK_BYTES = 2**25 - 2**16


def keep_freed_memory() -> None:
    """Once a block has been freed, glibc serves those up to its size from the heap, and keeps
    twice as much there. Elsewhere this does nothing."""
    torch.empty(_BLOCK_BYTES, dtype=torch.uint8)
