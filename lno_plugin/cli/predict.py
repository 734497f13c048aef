"""`lno predict`."""

from pathlib import Path

from ..data.files import read_inputs, write_outputs
from ..data.formats import format_of
from ..saving import load
from ..training.settings import choose_device
from .config import compose


def main(arguments: list[str]) -> None:
    config = compose("predict", arguments)
    source, output = Path(config["input"]).expanduser(), Path(config["output"]).expanduser()
    query = config["query"] and Path(config["query"]).expanduser()
    format_of(output)
    if output.exists() and not config["overwrite"]:
        raise FileExistsError(f"output: {output} exists; choose another, or add overwrite=true")

    surrogate = load(config["run"]).to(choose_device(config["device"]))
    description = surrogate.description
    samples = read_inputs(source, description.layout, query)
    write_outputs(output, surrogate.predict(samples), samples, description.fields)
    print(f"Wrote {', '.join(description.fields)} for {len(samples)} samples to {output}")
