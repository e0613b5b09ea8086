"""One line on the terminal for each burst of compiles."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

_PATIENCE_SECONDS = 0.3
_BURST_GAP_SECONDS = 2.0

# A command that draws a bar of its own turns this one off.
enabled = True


class _Burst:
    started = ended = float("-inf")
    count = 0


@contextlib.contextmanager
def compiling(name: str) -> Iterator[None]:
    """Show the line once the burst has lasted a moment, and erase it before the program can print again."""
    if not (enabled and sys.stderr is not None and sys.stderr.isatty()):
        yield
        return
    from tqdm import tqdm

    now = time.monotonic()
    if now - _Burst.ended > _BURST_GAP_SECONDS:
        _Burst.started, _Burst.count = now, 0
    bars: list[Any] = []

    def show() -> None:
        layout = f"jittensor: compiling kernel {{n}}, {time.monotonic() - _Burst.started:.1f} s so far ({{desc}})"
        bars.append(tqdm(desc=name, initial=_Burst.count + 1, leave=False, bar_format=layout))

    timer = threading.Timer(max(0.0, _Burst.started + _PATIENCE_SECONDS - now), show)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        for bar in bars:
            bar.close()
        _Burst.count += 1
        _Burst.ended = time.monotonic()
