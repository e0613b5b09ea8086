"""Streams, which are queues of work, and events, which are places in them."""

from __future__ import annotations

from operator import index
from typing import Any, ClassVar, Self

from jittensor.core import devices
from jittensor.cuda import _backward
from jittensor.cuda._devices import DeviceLike, chosen, index_of
from jittensor.runtime.cuda import failures, session

__all__ = ["Event", "ExternalStream", "Stream"]


class Stream:
    """A queue of work on one device. Of two streams, the one with the lower `priority` goes first."""

    def __init__(self, device: DeviceLike = None, priority: int = 0) -> None:
        self._stream = session.side_stream(chosen(device), index(priority))

    @property
    def device(self) -> devices.device:
        return self._stream.device

    @property
    def device_index(self) -> int:
        return index_of(self.device)

    @property
    def priority(self) -> int:
        return self._stream.priority

    @property
    def cuda_stream(self) -> int:
        """The driver's handle; 0 for the default stream."""
        return self._stream.handle

    def query(self) -> bool:
        """Whether all its work is done."""
        session.enter(self.device)
        is_done = session.driver().stream_is_done(self.cuda_stream)
        failures.mailbox(self.device).check()
        return is_done

    def synchronize(self) -> None:
        """Wait for its work, and raise the error of any kernel that failed."""
        failures.synchronize(self._stream)

    def wait_event(self, event: Event) -> None:
        """Make its later work wait for an event."""
        event.wait(self)

    def wait_stream(self, stream: Stream) -> None:
        """Make its later work wait for what is in another stream now."""
        session.order_after(self._stream, _unwrapped("wait_stream", stream))

    def record_event(self, event: Event | None = None) -> Event:
        """Record an event, by default a new one, after its work so far."""
        event = Event() if event is None else event
        event.record(self)
        return event

    def __enter__(self) -> Self:
        context = StreamContext(self)
        context.__enter__()
        session.thread.stream_contexts.append(context)
        return self

    def __exit__(self, *exception: Any) -> None:
        session.thread.stream_contexts.pop().__exit__(*exception)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.cuda_stream

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and other._stream is self._stream

    def __hash__(self) -> int:
        return hash(self._stream)

    def __repr__(self) -> str:
        return f"<jittensor.cuda.Stream device={self.device} cuda_stream={self.cuda_stream:#x}>"


class ExternalStream(Stream):
    """A stream of another library, which must keep it alive while tensors use it."""

    def __init__(self, stream_ptr: int, device: DeviceLike = None) -> None:
        self._stream = session.stream_of(chosen(device), index(stream_ptr))


def _wrapped(inner: session.Stream) -> Stream:
    stream = object.__new__(Stream)
    stream._stream = inner
    return stream


def _unwrapped(name: str, stream: Stream) -> session.Stream:
    if not isinstance(stream, Stream):
        raise TypeError(f"{name}: expected a jittensor.cuda.Stream, got {type(stream).__name__}")
    return stream._stream


def current_stream(device: DeviceLike = None) -> Stream:
    """The stream in which this thread queues a device's work."""
    return _wrapped(session.enter(chosen(device)).stream)


def default_stream(device: DeviceLike = None) -> Stream:
    """The stream that is current at first."""
    return _wrapped(session.default_stream(chosen(device)))


def _make_current(stream: session.Stream) -> None:
    context = session.enter(stream.device)
    _backward.note_switch(context, stream)
    context.stream = stream


def set_stream(stream: Stream | None) -> None:
    """Make a stream, and its device, current in this thread."""
    if stream is not None:
        _make_current(_unwrapped("set_stream", stream))
        session.thread.current_index = stream.device_index


class StreamContext:
    """A context in which a stream, and its device, are current. None changes nothing."""

    def __init__(self, stream: Stream | None) -> None:
        self.stream = stream
        self._previous: list[tuple[int, session.Stream]] = []

    def __enter__(self) -> None:
        if self.stream is not None:
            device = _unwrapped("stream", self.stream).device
            self._previous.append((session.thread.current_index, session.enter(device).stream))
            set_stream(self.stream)

    def __exit__(self, *exception: Any) -> None:
        if self.stream is not None:
            session.thread.current_index, previous = self._previous.pop()
            _make_current(previous)


def stream(stream: Stream | None) -> StreamContext:
    """A context in which a stream is current."""
    return StreamContext(stream)


class Event:
    """A place in a stream. With `blocking`, a thread that waits for it sleeps instead of spinning."""

    # The handles of events that are gone, by device. They are used again, so that `__del__` need not call the driver.
    _spares: ClassVar[dict[tuple[Any, ...], list[int]]] = {}
    device: devices.device | None = None
    cuda_event = 0

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False, external: bool = False
    ) -> None:
        if interprocess:
            raise NotImplementedError("Event: events cannot be shared between processes")
        self._options = (bool(enable_timing), bool(blocking))

    def record(self, stream: Stream | None = None) -> None:
        """Put the event after the work that is now in a stream, by default the current one."""
        inner = _unwrapped("record", current_stream() if stream is None else stream)
        if self.device not in (None, inner.device):
            raise RuntimeError(f"record: the event is of {self.device}, but the stream is of {inner.device}")
        session.enter(inner.device)
        if not self.cuda_event:
            self.device = inner.device
            try:
                self.cuda_event = self._spares.setdefault((self.device, self._options), []).pop()
            except IndexError:
                self.cuda_event = session.driver().create_event(*self._options)
        session.driver().record_event(self.cuda_event, inner.handle)

    def wait(self, stream: Stream | None = None) -> None:
        """Make the later work of a stream, by default the current one, wait for the event."""
        inner = _unwrapped("wait", current_stream() if stream is None else stream)
        if self.cuda_event:
            session.enter(inner.device)
            session.driver().wait_for_event(inner.handle, self.cuda_event)

    def query(self) -> bool:
        """Whether the work before it is done. True if it was never recorded."""
        if self.device is None:
            return True
        session.enter(self.device)
        is_done = session.driver().event_is_done(self.cuda_event)
        failures.mailbox(self.device).check()
        return is_done

    def synchronize(self) -> None:
        """Wait for the work before it, and raise the error of any kernel that failed."""
        if self.device is not None:
            session.enter(self.device)
            session.driver().synchronize_event(self.cuda_event)
            failures.mailbox(self.device).check()

    def elapsed_time(self, end_event: Event) -> float:
        """The milliseconds from this event to another."""
        if not (self._options[0] and end_event._options[0]):
            raise ValueError("elapsed_time: both events must be created with enable_timing=True")
        if not (self.cuda_event and end_event.cuda_event):
            raise ValueError("elapsed_time: both events must be recorded")
        if self.device is not end_event.device:
            raise RuntimeError(f"elapsed_time: the events are of {self.device} and {end_event.device}")
        if not (self.query() and end_event.query()):
            raise RuntimeError("elapsed_time: both events must be completed; call synchronize() first")
        return session.driver().elapsed_milliseconds(self.cuda_event, end_event.cuda_event)

    def __del__(self) -> None:
        if self.cuda_event:
            self._spares[self.device, self._options].append(self.cuda_event)

    def __reduce__(self) -> Any:
        raise TypeError("an Event cannot be copied or pickled")

    def __repr__(self) -> str:
        return f"<jittensor.cuda.Event {f'{self.cuda_event:#x}' if self.cuda_event else 'uninitialized'}>"
