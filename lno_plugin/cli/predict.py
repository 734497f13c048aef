"""`lno predict`."""

from ..runs.predicting import predict
from .config import compose


def main(arguments: list[str]) -> None:
    files, (first, *_), picture = predict(**compose("predict", arguments))
    more = f" and {len(files) - 1} more files" if files[1:] else ""
    print(f"Wrote {', '.join(first.fields)} to {files[0]}{more}")
    if picture:
        print(f"Figure: {picture}")
    if first.y.numel() == len(first.fields):
        for name, value in zip(first.fields, first.y.flatten(), strict=True):
            print(f"  {name} = {value:.5g}")
