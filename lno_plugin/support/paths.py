"""Where the Hydra configs and the cache are."""

import os
from pathlib import Path

from platformdirs import user_cache_path

_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, beside it in a checkout.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def cache_folder() -> Path:
    folder = Path(os.environ.get("LNO_CACHE") or user_cache_path("lno-plugin"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder
