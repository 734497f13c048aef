"""`lno`, `python -m lno_plugin`, and `torchrun -m lno_plugin`."""

import atexit
import gc
import os
import sys

# Importing torch makes some 200,000 objects that last. At Python's usual threshold, the collector
# would go through them again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 500_000
# An idle OpenMP thread spins 300,000 times before it sleeps. If another program takes a core, the
# thread that is waited for then queues behind the spinning one, and a step takes 50 times as long.
_SPINS_BEFORE_SLEEP = "2000"


def run() -> None:
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", _SPINS_BEFORE_SLEEP)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = 1
    if sys.argv[1:2] == ["predict"]:
        # Before any import registers its own clean-up, so that this comes last.
        atexit.register(lambda: _leave_at_once(status))
    from .cli import main

    status = main()
    sys.exit(status)


def _leave_at_once(status: int) -> None:
    """Taking torch's objects apart would be a quarter of a prediction's time."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    run()
