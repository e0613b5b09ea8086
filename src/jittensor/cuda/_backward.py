"""Orders a backward pass against side streams.

The pass runs in the caller's current streams. It first waits for each stream in which the tape may have grown, and
these then wait for it, so that they do not reuse the memory of a saved tensor too soon. A stream that only loads data
takes no part.
"""

from __future__ import annotations

from jittensor.autograd import engine
from jittensor.autograd.nodes import next_order
from jittensor.runtime.cuda import session
from jittensor.runtime.cuda.session import Context, Stream

_taped: set[Stream] = set()
# For each thread that has left a default stream: the tape's count at its last switch.
_switched_at: dict[Context, int] = {}


def note_switch(context: Context, stream: Stream) -> None:
    now, before = next_order(), _switched_at.pop(context, None)
    if before != now + 1:
        _taped.add(context.stream)
    if stream.handle:
        _switched_at[context] = now
    if _fence not in engine.fences:
        engine.fences.append(_fence)


def _fence(is_start: bool) -> None:
    if not session.is_initialized():  # in a forked child
        return
    others = _taped | {context.stream for context in list(_switched_at)}
    for other in others:
        current = session.enter(other.device).stream
        session.order_after(*((current, other) if is_start else (other, current)))
