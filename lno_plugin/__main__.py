"""`lno`, `python -m lno_plugin`, and `torchrun -m lno_plugin`."""

import gc
import os
import sys

from .cli import COMMANDS, main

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
    status = main()
    # Collecting all of torch's objects at exit takes half a second. Our commands have closed their
    # files; a plugin's command or a user's script may count on the collector for that.
    if sys.argv[1:] and sys.argv[1] in COMMANDS:
        gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    run()
