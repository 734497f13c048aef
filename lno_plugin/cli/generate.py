"""`lno generate`."""

import shlex
from pathlib import Path

from ..datasets.generated import Generated
from ..io.formats import WRITERS, by_suffix
from ..pdes.problems import PROBLEMS
from ..support.atomic import replacing_all
from ..support.extras import require
from .config import compose, override


def main(arguments: list[str]) -> None:
    config = compose("generate", arguments)
    options, out = dict(config["data"]), Path(config["out"]).expanduser()
    if (name := options.pop("name")) not in PROBLEMS:
        raise ValueError(f"data: expected one of {', '.join(PROBLEMS)}, got {name!r}")
    if out.exists():
        raise FileExistsError(f"out: expected a new file or folder, but {out} exists")
    options.pop("walls", None)  # an option of reading, not of solving
    data = Generated(name, **options)
    if out.suffix or data.problem.shared is not None:
        by_suffix(WRITERS, out)
        data.write(out, list(data.samples()))
    else:
        _write_meshes(data, out)

    held_out = {"split": "last", "val_size": data.counts["val"], "test_size": data.counts["test"]}
    reading = {"train": str(out)} | data.problem.layout | data.declared | held_out
    overrides = [override(f"data.{key}", value) for key, value in reading.items()]
    overrides += ["task=rollout"] if "time_axis" in reading else []
    print(f"Wrote {sum(data.counts.values())} samples to {out}. To train on them:")
    print(shlex.join(["lno", "train", "data=files", *overrides]))


def _write_meshes(data: Generated, folder: Path) -> None:
    require("pyvista", "mesh")
    from ..io.formats.meshes.writing import build_mesh, write_mesh

    with replacing_all(folder, is_folder=True) as staging:
        for index, sample in enumerate(data.samples()):
            mesh = build_mesh(sample.pop("pos"), sample.pop("triangles"))
            write_mesh(staging / f"{data.name}_{index:04}.vtu", mesh, sample)
