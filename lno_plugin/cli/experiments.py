"""From the options of `lno train` to the keywords of `lno_plugin.train`."""

from pathlib import Path
from typing import Any

from .config import compose, given

_BUDGETS = {"train.minutes": "train.epochs", "train.epochs": "train.minutes"}


def train_keywords(arguments: list[str]) -> dict[str, Any]:
    """Without `out`."""
    return keywords_and_out(arguments)[0]


def keywords_and_out(arguments: list[str]) -> tuple[dict[str, Any], str | None]:
    typed = given(arguments)
    # A budget that is typed takes the place of a preset's, in whichever unit that is.
    others = [
        f"{other}=null" for key, other in _BUDGETS.items() if typed.get(key, "null") != "null"
    ]
    config = compose("train", [*others, *arguments], own_data(arguments, "init"))

    # Imported late, so that a mistyped option is reported without waiting for torch.
    from .. import tasks
    from ..datasets.catalogue import Data

    out, settings, options = config.pop("out"), config.pop("train"), config.pop("model")
    keywords = config | {"data": Data.from_config(config["data"])}
    keywords |= {"model": options.pop("name"), "task": tasks.from_config(config["task"])}
    if config["init"] and "experiment" not in typed:  # what is not typed is that run's
        options = {name: value for name, value in options.items() if f"model.{name}" in typed}
        if "train" not in typed:
            settings = {name: value for name, value in settings.items() if f"train.{name}" in typed}
        for group in {"model", "task"} - typed.keys():
            del keywords[group]
    return keywords | settings | {"model_options": options}, out


def own_data(arguments: list[str], key: str) -> dict[str, Any] | None:
    """The data of the run that `key` names, for `data.OPTION=` to adjust; None beside `data=`."""
    typed = given(arguments)
    if typed.get(key, "null") == "null" or typed.keys() & {"data", "experiment"}:
        return None
    from ..runs.folder import leading_run, read_config

    return read_config(leading_run(Path(typed[key].strip("'\"")).expanduser()))["data"]
