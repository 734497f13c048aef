"""Tables, as solvers, loggers and spreadsheets write them.

`files` turns a file into named columns, and `points` turns those into a sample's arrays.
"""

from .files import SUFFIXES, read_columns, read_table
from .points import open_table
from .writing import write_table

__all__ = ["SUFFIXES", "open_table", "read_columns", "read_table", "write_table"]
