"""What every kind of table file is read to."""

from collections.abc import Sequence
from typing import Any, NamedTuple

Columns = dict[str, Any]


class Table(NamedTuple):
    """Named columns of equal length.

    Attributes:
        columns: An array of numbers where a whole column is numbers, and of text otherwise.
        axes: The columns that the file itself declares to be coordinates, if it does.
    """

    columns: Columns
    axes: Sequence[str] = ()

    def take(self, rows: Any) -> Table:
        """The table of just these rows."""
        return Table({name: column[rows] for name, column in self.columns.items()}, self.axes)
