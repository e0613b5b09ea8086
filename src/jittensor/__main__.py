"""`python -m jittensor` is the `jittensor` command."""

import sys

from jittensor.cli import main

if __name__ == "__main__":
    sys.exit(main())
