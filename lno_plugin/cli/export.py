"""`lno export`."""

from ..runs.predicting import export
from .config import compose


def main(arguments: list[str]) -> None:
    config = compose("export", arguments)
    signature = export(**config)
    print(f"Wrote {config['output']}, for {signature.dtype}")
    for name, shape in signature.shapes.items():
        print(f"  {name:16}({', '.join(map(str, shape))})")
