"""Where the Hydra configs are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# Inside the package in a wheel, beside it in a checkout.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
