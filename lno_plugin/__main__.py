"""`python -m lno_plugin`, and `torchrun -m lno_plugin`."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main())
