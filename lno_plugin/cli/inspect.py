"""`lno inspect`."""

import shlex
from itertools import starmap
from pathlib import Path

from ..data import Dataset
from ..datasets.summary import describe_samples
from ..io.inspection import inspect
from ..reports.table import align
from .config import override


def main(arguments: list[str]) -> None:
    if len(arguments) != 1:
        raise ValueError(f"expected one file, folder or quoted pattern, got {arguments}")
    found = inspect(Path(arguments[0]).expanduser())
    suggestion = found.suggestion

    print(found.origin + (f", the first of {found.n_files} files" if found.n_files > 1 else ""))
    print(align([("array", "shape", "type", "range", ""), *found.arrays], "<<<<<"))
    if found.blocks:
        print(
            "\n" + align([("block", "type", "points", "cells", "fields"), *found.blocks], "<<>><")
        )

    if suggestion.sample is not None and suggestion.layout is not None:
        print("\nAs the line below reads it:")
        first = Dataset.of([suggestion.sample])
        print(describe_samples(first, suggestion.layout, found.counts))
    print("\nTo train, move what is known beforehand to data.inputs, and drop what is not needed:")
    print(shlex.join(["lno", "train", "data=files", *starmap(override, found.options.items())]))
    for remark in found.remarks:
        print(remark)
