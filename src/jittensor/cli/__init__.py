"""The `jittensor` command. See docs/cli.md."""

from __future__ import annotations

import sys
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    # A script's errors are its own to report, and its start should not wait for the other commands' imports.
    if arguments[:1] == ["run"]:
        from jittensor.cli import run

        return run.main(arguments[1:])
    from jittensor.cli import commands

    return commands.main(arguments)
