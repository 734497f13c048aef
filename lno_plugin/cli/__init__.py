"""The `lno` command. Each subcommand is a module here with `main(arguments)`."""

import logging
import os
import sys
import warnings
from importlib import import_module

from ..support import registry
from ..support.interrupts import Interrupted
from .config import describe

COMMANDS = {
    "train": "Train a model and write a run folder.",
    "compare": "Train several models on the same data and budget, and report them side by side.",
    "invert": "Train models that answer from a few sensors, with error bars.",
    "place": "Choose where probes tell most about what is to be recovered.",
    "evaluate": "Score a run on its own test data or on other data.",
    "predict": "Write a run's predictions for new inputs, at any points.",
    "optimise": "Find the best parameters by a run's quantities, or a shape's sensitivities.",
    "export": "Write a run's model as an ONNX or torch.export program.",
    "inspect": "List the arrays in a file or folder, and suggest how to train on them.",
    "generate": "Solve a PDE for random inputs, and write the samples.",
}
EXAMPLES = """\
  lno train data=darcy out=runs/first train.minutes=2
  lno train init=runs/first train.minutes=5 out=runs/longer
  lno train --multirun data=darcy model.n_latents=32,64 train.minutes=1
  lno compare data=darcy 'models=[lno,fno,transolver]' train.minutes=2
  lno invert experiment=burgers_inverse train.minutes=2
  lno place data=seepage probes=8
  lno inspect simulations/
  lno train data=files data.train=mine.npz out=runs/mine
  lno evaluate run=runs/first data.resolution=85
  lno predict run=runs/mine input=new.npz query=points.npz output=answer.npz
  lno predict run=runs/mine input=designs/ summary=designs.csv
  lno optimise run=runs/mine minimise=drag 'constraints={lift:[0.5,null]}'
  lno export run=runs/mine output=model.onnx
  lno run scripts/train_darcy.py --model lno"""


def main(arguments: list[str] | None = None) -> int:
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            # PyVista also logs the errors that it raises.
            logging.getLogger().addHandler(logging.NullHandler())
            _dispatch(command, rest)
    except KeyboardInterrupt:
        return 130
    except Interrupted as error:
        print(f"lno: {error}", file=sys.stderr)
        return error.status
    except Exception as error:
        if os.environ.get("LNO_TRACEBACK"):
            raise
        foreseen = isinstance(error, ValueError | OSError | ImportError | FloatingPointError)
        message = error if foreseen else f"{error!r} (LNO_TRACEBACK=1 shows where)"
        print(f"lno: error: {message}", file=sys.stderr)
        return 1
    return 0


def _show_warning(message: object, *_: object, **__: object) -> None:
    print(f"lno: warning: {message}", file=sys.stderr)


def _dispatch(command: str, arguments: list[str]) -> None:
    plugins = {
        name: f"From a plugin: see `lno {name} --help`." for name in registry.names("command")
    }
    commands = COMMANDS | plugins
    if command in ("-h", "--help"):
        listing = "\n".join(f"  {name:10}{summary}" for name, summary in commands.items())
        print(f"usage: lno COMMAND [OPTION=VALUE ...]\n\n{listing}\n\nExamples:\n{EXAMPLES}")
        print("\n`lno COMMAND --help` lists a command's options.")
    elif command not in commands:
        raise ValueError(f"expected a command among {', '.join(commands)}, got {command!r}")
    elif command != "train" and int(os.environ.get("WORLD_SIZE", 1)) > 1 and command in COMMANDS:
        raise ValueError(f"expected one process for {command}; only train runs under torchrun")
    elif command in plugins:
        registry.find("command", command)(arguments)
    elif {"-h", "--help"} & set(arguments):
        print(f"{COMMANDS[command]}\n\n{describe(command, arguments)}")
    else:
        import_module(f".{command}", __name__).main(arguments)
