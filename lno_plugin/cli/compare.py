"""`lno compare`."""

import re
from pathlib import Path
from typing import Any

from .config import compose, given, route, set_apart

_OWN = ("models", "seeds", "out")
# What has to be the same for all models.
_SHARED = re.compile(r"(data|task|experiment|seed|train\.(minutes|epochs))\b")


def main(arguments: list[str]) -> None:
    for_command, for_runs = set_apart(arguments, _OWN)
    own = compose("compare", for_command)
    names = own["models"]
    if not (isinstance(names, list) and names and all(isinstance(n, str) for n in names)):
        raise ValueError(f"models: expected a list such as [lno,fno], got {names!r}")
    shared, single = route(for_runs, names)
    if "model" in given(shared):
        raise ValueError("expected models=[...], got model=")

    contenders, missing = {}, {}
    for name in names:
        try:
            contenders[name] = _configs(name, own, shared, single[name])
        except ImportError as error:
            missing[name] = str(error)
    if not contenders:
        raise ImportError("; ".join(missing.values()))

    from ..reports.comparison import Entry, write_reports
    from ..runs.comparison import compare

    data = next(iter(contenders.values()))[0]["data"]["name"]
    out = Path(own["out"] or f"runs/compare-{data}").expanduser()
    entries = compare(contenders, out) + [Entry(n, reason=why) for n, why in missing.items()]
    print(write_reports(entries, f"lno compare {' '.join(arguments)}", out))
    print(f"\nPage: {out / 'comparison.html'}")
    if not any(entry.trials for entry in entries if entry.name in names):
        raise ValueError("no model could be trained")


def _configs(
    name: str, own: dict[str, Any], shared: list[str], single: list[str]
) -> list[dict[str, Any]]:
    """One for each seed."""
    if unfair := [key for key in given(single) if _SHARED.match(key.lstrip("+"))]:
        raise ValueError(f"{name}.{unfair[0]}: expected {unfair[0]}=, the same for all models")
    seeds = own["seeds"]
    if "seeds" in given(single):
        seeds = compose("compare", [f"seeds={given(single)['seeds']}"])["seeds"]
    options = [f"model={name}", *own["presets"].get(name, []), *shared, *single]
    config = compose("train", [f"{k}={v}" for k, v in given(options).items() if k != "seeds"])
    seeds = [config["seed"]] if seeds is None else seeds
    is_list = isinstance(seeds, list) and all(type(seed) is int and seed >= 0 for seed in seeds)
    if not (is_list and 0 < len(seeds) == len(set(seeds))):
        raise ValueError(f"seeds: expected a list of different seeds, as [0,1,2], got {seeds!r}")
    return [config | {"seed": seed} for seed in seeds]
