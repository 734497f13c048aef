"""`lno evaluate`."""

from ..datasets.catalogue import Data
from ..reports.table import format_metrics
from ..runs.evaluating import evaluate
from .config import compose, given
from .experiments import own_data


def main(arguments: list[str]) -> None:
    if "run" not in given(arguments):
        raise ValueError("expected run=FOLDER, got none")
    config = compose("evaluate", arguments, own_data(arguments, "run"))
    data = Data.from_config(config.pop("data"))
    pattern = {key: value for key, value in config.pop("task").items() if value is not None}
    print(format_metrics(evaluate(data=data, pattern=pattern, **config)))
    if config["fields"]:
        print(f"Fields: {config['fields']}")
    for figure in filter(None, (config["picture"], config["parity"])):
        print(f"Figure: {figure}")
