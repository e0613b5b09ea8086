"""What the ranks' scripts share. They import neither PyTorch nor pytest, which would slow every rank's start."""

import contextlib
import re

import jittensor.distributed as dist


@contextlib.contextmanager
def raises(kind, pattern):
    try:
        yield
    except kind as error:
        assert re.search(pattern, str(error)), error
    else:
        raise AssertionError(f"no {kind.__name__} that says {pattern!r}")


def run_checks(namespace):
    """Call each `check_...` function, in the same order on every rank, and say how many there were."""
    checks = [function for name, function in namespace.items() if name.startswith("check_")]
    for check in checks:
        check()
    dist.barrier()
    print(f"rank {dist.get_rank()} passed {len(checks)} checks\n", end="")
