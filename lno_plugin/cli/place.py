"""`lno place`."""

from ..reports.table import align, percent
from ..runs.placing import place
from . import config_file
from .config import compose, given, set_apart
from .experiments import train_keywords

_OWN = ("probes", "allowed", "output", "overwrite", "seed")


def main(arguments: list[str]) -> None:
    for_command, for_data = set_apart(config_file.expand(arguments), _OWN)
    groups = ("data", "task", "experiment")
    if unknown := [key for key in given(for_data) if key.lstrip("+").split(".")[0] not in groups]:
        raise ValueError(f"expected an option among {', '.join(_OWN + groups)}; got {unknown[0]}")
    own, keywords = compose("place", for_command), train_keywords(["task=sensors", *for_data])
    _, errors, (listed, _, picture) = place(keywords["data"], task=keywords["task"], **own)
    rows = [(str(count), *map(percent, each)) for count, *each in errors.itertuples(index=False)]
    print(f"Error of the linear estimate (rel_l2)\n{align([[*errors], *rows])}")
    print(f"Figure: {picture}\n\nNext: lno invert ... task.probes={listed}")
