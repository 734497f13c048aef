"""Where a picture may go. This imports no matplotlib, which is slow to load."""

from pathlib import Path

from ...io.outputs import check_writable

SUFFIXES = (".png", ".pdf", ".svg")


def check_picture(path: Path, overwrite: bool) -> None:
    """Refuses a file that could not be written, before anything is computed."""
    if path.suffix.lower() not in SUFFIXES:
        raise ValueError(f"picture: expected a file ending in {', '.join(SUFFIXES)}, got {path}")
    check_writable(path, overwrite, "picture")
