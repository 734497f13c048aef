"""`lno export`."""

from pathlib import Path

from ..support.atomic import check_free
from ..surrogate.exporting import export
from ..surrogate.saving import load
from .config import compose


def main(arguments: list[str]) -> None:
    config = compose("export", arguments)
    output = Path(config["output"]).expanduser()
    check_free(output, config["overwrite"])
    surrogate = load(config["run"])
    inputs = export(surrogate, output, config["dtype"])
    print(f"Wrote {output}")
    for name, shape in inputs.items():
        print(f"  {name:16}({', '.join(map(str, shape))})")
