"""Named arrays, as every reader returns them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

# A header can claim any size at no cost, so these are checked before anything is read.
MAX_VALUES = 2**36
MAX_SAMPLE_VALUES = 2**31
MAX_SAMPLES = 2**24


class Arrays(dict[str, Any]):
    """Each value has `shape` and `dtype`, and is read when it is sliced.

    Attributes:
        origin: The file, for messages.
        name: What to call the sample, if this is a single one.
        single: Whether this is one sample, whose arrays have no sample axis.
        spatial: Whether `x` and `y` would be coordinates here, not inputs and targets.
        coordinates: For a table: the columns that were taken for `pos`.
        at_cells: For a mesh: gives its cell data, with the cells' centres as positions.
    """

    def __init__(
        self,
        arrays: Mapping[str, Any],
        origin: str = "",
        *,
        name: str = "",
        single: bool = False,
        spatial: bool = False,
        coordinates: Sequence[str] = (),
        at_cells: Callable[[], Arrays] | None = None,
    ) -> None:
        super().__init__(arrays)
        self.origin, self.name, self.single = origin, name, single
        self.spatial, self.coordinates, self.at_cells = spatial, coordinates, at_cells

    def find(self, name: str) -> str | None:
        """The name as it is spelled here, where that differs only in letter case."""
        alike = [known for known in self if known.casefold() == name.casefold()]
        return name if name in self else alike[0] if len(alike) == 1 else None


def check_size(name: str, shape: Sequence[int], samples: int = 1) -> None:
    values = math.prod(shape)
    if values > min(MAX_VALUES, samples * MAX_SAMPLE_VALUES) or samples > MAX_SAMPLES:
        raise ValueError(
            f"{name}: expected at most {MAX_SAMPLES:,} samples, {MAX_SAMPLE_VALUES:,} values in "
            f"each and {MAX_VALUES:,} in all, got the shape {(*shape,)}"
        )


def dimensions(array: Any) -> list[str]:
    """The names of an array's axes, if its format has such."""
    return [dim for dim in getattr(array, "dims", ()) if isinstance(dim, str)]


@contextmanager
def reading(origin: object) -> Iterator[None]:
    """Errors inside name the file."""
    try:
        yield
    except (FileNotFoundError, ImportError, MemoryError):
        raise
    except ValueError as error:
        raise ValueError(f"{origin}: {error}") from error
    except Exception as error:  # each library has its own errors for a damaged file
        raise ValueError(f"{origin}: cannot be read: {error!r}") from error
