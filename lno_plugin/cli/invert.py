"""`lno invert`."""

from ..reports.table import format_inversion
from ..runs.inversion import STAGES, invert
from . import config_file
from .config import compose, given, override, route, set_apart
from .experiments import train_keywords

_OWN = ("out", "members", "two_stage", "coverage", "patterns")


def main(arguments: list[str]) -> None:
    for_command, for_runs = set_apart(config_file.expand(arguments), _OWN)
    own = compose("invert", for_command)
    shared, single = route(for_runs, [*STAGES])
    stages = {}
    for name, options in single.items():
        if apart := [
            key
            for key in given(options)
            if key.startswith(("data", "task.re", "task.window", "exp"))
        ]:
            raise ValueError(f"{name}.{apart[0]}: expected {apart[0]}=, the same for all stages")
        changes = [override(f"task.{key}", value) for key, value in STAGES[name].items()]
        stages[name] = train_keywords(["task=sensors", *shared, *changes, *options])
        data = stages[name].pop("data")

    inversion = invert(data, stages=stages, **own)
    print(format_inversion(inversion.metrics))
    print(f"\nNext: lno predict run={inversion.folder} input=SENSORS.csv output=field.npz")
