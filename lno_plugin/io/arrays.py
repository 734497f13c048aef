"""Named arrays, as every reader returns them."""

import math
from collections import UserDict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .formats.meshes.mesh import Mesh

TIME = "time"
TIME_DIMENSIONS = (TIME, "t", "times", "valid_time", "time_counter", "ocean_time")

# A header can claim any size at no cost, so these are checked before anything is read.
MAX_VALUES = 2**36
MAX_SAMPLE_VALUES = 2**31
MAX_SAMPLES = 2**24


class Arrays(UserDict[str, Any]):
    """Each value has `shape` and `dtype`, and is read when it is sliced.

    Attributes:
        origin: The file, for messages.
        name: What to call the sample, if this is a single one.
        single: Whether this is one sample, whose arrays have no sample axis. If not, the shapes
            tell: many are expected of False, and one of None.
        spatial: Whether `x` and `y` would be coordinates here, not inputs and targets.
        has_gaps: Whether the format declares missing values, so that NaN means no data.
        parts: For a file that holds several single samples: gives each.
        row: The sample's row in a table of parameters, apart from its fields.
        coordinates: For a table: the columns that were taken for `pos`.
        numbering: For a table: the columns that only number its nodes or rows.
        doubt: For a table without `pos`: why no columns were taken for it.
        time_column: For a table that was read as a series: the column of its times.
        as_rows: For such a table: gives its plain rows.
        mesh: For a mesh: all its times, blocks and patches.
        mesh_file: The file that has the cells between these points, if any.
        at_cells: For a mesh: gives its cell data, with the cells' centres as positions.
        valid: For a mesh: gives a mask that is false for ghosts and blanks, or None.
        note: Where on a mesh these points are, in words.
        memo: What has been worked out for the source's earlier files, and may serve again.
    """

    def __init__(
        self,
        arrays: Mapping[str, Any],
        origin: str = "",
        *,
        name: str = "",
        single: bool | None = False,
        spatial: bool = False,
        has_gaps: bool = False,
        parts: Callable[[], Iterator[Arrays]] | None = None,
        coordinates: Sequence[str] = (),
        numbering: Sequence[str] = (),
        doubt: str = "",
        time_column: str = "",
        as_rows: Callable[[], Arrays] | None = None,
    ) -> None:
        self.data = dict(arrays)
        self.origin, self.name, self.single = origin, name, single
        self.spatial, self.has_gaps, self.parts = spatial, has_gaps, parts
        self.coordinates, self.numbering, self.doubt = coordinates, numbering, doubt
        self.time_column, self.as_rows = time_column, as_rows
        self.row: Mapping[str, Any] = {}
        self.mesh: Mesh | None = None
        self.at_cells: Callable[[], Arrays] | None = None
        self.valid: Callable[[], Any] = lambda: None
        self.mesh_file = self.note = ""
        self.memo: dict[str, Any] = {}

    def find(self, name: str) -> str | None:
        """The name as it is spelled here, where that differs only in letter case."""
        return spelling(name, self.data)


@dataclass
class Labelled:
    """An array in memory whose axes have names."""

    values: Any
    dims: tuple[str, ...]
    attrs: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.shape, self.dtype = self.values.shape, self.values.dtype

    def __getitem__(self, index: Any) -> Any:
        return self.values[index]


def spelling(name: str, known: Collection[str]) -> str | None:
    """`name` if it is known, or else the one known name that differs only in letter case."""
    if name in known:
        return name
    alike = [other for other in known if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def check_size(name: str, shape: Sequence[int], samples: int = 1) -> None:
    """Refuses a shape past the limits, before memory is spent on it."""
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
    except FileNotFoundError, ImportError, MemoryError:
        raise
    except ValueError as error:
        if str(error).startswith(str(origin)):
            raise
        raise ValueError(f"{origin}: {error}") from error
    except Exception as error:  # each library has its own errors for a damaged file
        raise ValueError(f"{origin}: cannot be read: {error!r}") from error
