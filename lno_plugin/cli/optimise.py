"""`lno optimise`."""

from ..reports.summary import format_summary
from ..runs.optimising import optimise, sensitivities
from .config import compose

_GOALS = ("minimise", "maximise", "match")


def main(arguments: list[str]) -> None:
    config = compose("optimise", arguments)
    if not (surface := config.pop("sensitivities")):
        print(format_summary(optimise(**config).table))
        if config["output"]:
            print(f"Designs: {config['output']}")
        return
    if not config["input"] or any(config[key] for key in (*_GOALS, "constraints", "output")):
        raise ValueError("sensitivities: expected input=SHAPE beside it, and nothing to optimise")
    options = {key: config[key] for key in ("overwrite", "device")}
    found = sensitivities(
        config["run"], config["input"], surface, params=config["bounds"], **options
    )
    print(f"Wrote the sensitivities of {', '.join(found.values)} to {surface}")
