"""`lno invert`."""

from pathlib import Path

from .config import compose, given, route, set_apart

_OWN = ("out", "members", "two_stage", "coverage", "patterns")
# What the two stages change in the task of the direct model.
_STAGES = {
    "direct": [],
    "completer": ["task.answer=region", "task.faces=[]"],
    "propagator": [
        *("task.share=1.0", "task.strides=null", "task.sensors=null"),
        *("task.noise=0.0", "task.dropout=0.0"),
    ],
}


def main(arguments: list[str]) -> None:
    for_command, for_runs = set_apart(arguments, _OWN)
    own = compose("invert", for_command)
    shared, single = route(for_runs, [*_STAGES])
    for name, options in single.items():
        if apart := [key for key in given(options) if key.startswith(("data", "task.re", "exp"))]:
            raise ValueError(f"{name}.{apart[0]}: expected {apart[0]}=, the same for all stages")
    configs = {
        name: compose("train", ["task=sensors", *shared, *changes, *single[name]])
        for name, changes in _STAGES.items()
    }

    from ..reports.table import format_inversion
    from ..runs.inversion import invert

    out = Path(own.pop("out") or f"runs/invert-{configs['direct']['data']['name']}").expanduser()
    print(format_inversion(invert(configs, out, **own)))
    print(f"\nNext: lno predict run={out} input=SENSORS.csv output=field.npz")
