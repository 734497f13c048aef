"""`lno predict`."""

from ..reports.summary import format_summary
from ..runs.predicting import predict
from .config import compose

_ROWS_SHOWN = 10


def main(arguments: list[str]) -> None:
    config = compose("predict", arguments)
    files, answers, picture, summary = predict(**config)
    if files:
        first, more = answers[0], f" and {len(files) - 1} more files" if files[1:] else ""
        print(f"Wrote {', '.join(first.fields)} to {files[0]}{more}")
        if first.y.numel() == len(first.fields):
            for name, value in zip(first.fields, first.y.flatten(), strict=True):
                print(f"  {name} = {value:.5g}")
    if summary is not None:
        ordered = summary.sort_values("rank") if config["rank"] else summary
        shown = ordered.head(_ROWS_SHOWN) if files or config["summary"] else ordered
        print(format_summary(shown))
        if len(shown) < len(summary):
            print(f"and {len(summary) - len(shown)} more")
    if config["summary"]:
        print(f"Summary: {config['summary']}")
    if picture:
        print(f"Figure: {picture}")
