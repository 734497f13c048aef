"""Files with a numbered group for each sample, such as `0023/u` or `runs/case_7/u`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from .arrays import Arrays

# Up to the first part of a path that holds a number.
_GROUP = re.compile(r"((?:[^/\d]*/)*[^/]*\d[^/]*)/(.+)")


def groups(arrays: Arrays) -> Iterator[Arrays]:
    """Each group as a single sample, or the arrays themselves if they are not laid out so.

    What lies beside the groups belongs to all, but for parameters with a row for each.
    """
    members: dict[str, dict[str, Any]] = defaultdict(dict)
    beside = {}
    for name in () if arrays.spatial else arrays:
        if match := _GROUP.fullmatch(name):
            members[match[1]][match[2]] = arrays[name]
        else:
            beside[name] = arrays[name]
    if not _are_samples(members, beside):
        yield arrays
        return
    rows = {name: array for name, array in beside.items() if array.shape[:1] == (len(members),)}
    for index, group in enumerate(sorted(members, key=_numbers)):
        sample = Arrays(
            beside | members[group],
            f"{arrays.origin}, group {group}",
            name=group.rpartition("/")[2],
            single=True,
            has_gaps=arrays.has_gaps,
        )
        sample.row = {n: _Row(array, index) for n, array in rows.items() if n not in members[group]}
        yield sample


def as_groups(samples: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """The names under which `groups` finds these samples again."""
    return {f"{i}/{name}": a for i, sample in enumerate(samples) for name, a in sample.items()}


def _are_samples(members: dict[str, dict[str, Any]], beside: dict[str, Any]) -> bool:
    """They are named alike and hold alike, as The Well's `t0_fields` and `t1_fields` do not."""
    if len(members) == 1:
        return not beside and next(iter(members))[-1].isdecimal()
    patterns = {re.sub(r"[-+.\d]*\d", "0", group) for group in members}
    return len(patterns) == 1 and bool(set.intersection(*map(set, members.values())))


def _numbers(group: str) -> list[float]:
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", group)]


class _Row:
    """One sample's entry in an array, which is read only if it is used."""

    def __init__(self, array: Any, index: int) -> None:
        self._array, self._index = array, index
        self.shape, self.dtype = tuple(array.shape[1:]), array.dtype

    def __getitem__(self, index: Any) -> Any:
        return self._array[self._index : self._index + 1][0][index]
