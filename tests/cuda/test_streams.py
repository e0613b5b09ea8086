"""Streams and events. The emulator finishes work at once, so these tests watch the order that is asked for."""

import pytest

import jittensor as jt
from jittensor.runtime.cuda import failures, session


@pytest.fixture
def waits(monkeypatch):
    """The handles of each stream that is made to wait, and of the one that it waits for."""
    driver, recorded, found = session.driver(), {}, []
    record, wait = driver.record_event, driver.wait_for_event

    def spy_record(event, stream):
        record(event, stream)
        recorded[event] = stream

    def spy_wait(stream, event):
        wait(stream, event)
        found.extend([(stream, recorded[event])] if event in recorded else [])

    monkeypatch.setattr(driver, "record_event", spy_record)
    monkeypatch.setattr(driver, "wait_for_event", spy_wait)
    return found


def test_contexts_nest_and_restore():
    default, first, second = jt.cuda.current_stream(), jt.cuda.Stream(), jt.cuda.Stream(priority=-100)
    assert default == jt.cuda.default_stream() != first and default.cuda_stream == 0 and second.priority < 0
    with pytest.raises(KeyError), jt.cuda.stream(first):
        with second, jt.cuda.stream(None):
            assert jt.cuda.current_stream() == second
            assert (jt.ones(2, device="cuda") + 1).tolist() == [2, 2]
        assert jt.cuda.current_stream() in {jt.cuda.ExternalStream(first.cuda_stream)}
        raise KeyError
    assert jt.cuda.current_stream() == default and first.query()
    with pytest.raises(TypeError, match="expected a jittensor"):
        jt.cuda.set_stream(0)
    assert len({jt.cuda.Stream() for _ in range(100)}) == session.POOLED_STREAMS


@pytest.mark.skipif("jt.cuda.device_count() < 2", reason="it needs two devices")
def test_streams_of_two_devices(waits):
    x, there = jt.ones(2, device="cuda"), jt.cuda.Stream(1)
    with jt.cuda.stream(there):
        assert jt.cuda.current_device() == 1 and jt.cuda.current_stream(0) == jt.cuda.default_stream(0)
        assert x.cuda().tolist() == [1, 1]
    assert waits == [(0, there.cuda_stream), (there.cuda_stream, 0)]
    assert jt.cuda.current_device() == 0 and jt.cuda.current_stream(1) == jt.cuda.default_stream(1)
    with pytest.raises(RuntimeError, match="event is of cuda:1"):
        there.record_event().record()


def test_events(waits):
    start, end, side = jt.cuda.Event(enable_timing=True), jt.cuda.Event(enable_timing=True), jt.cuda.Stream()
    assert start.query() and start.device is None
    start.synchronize(), start.wait(side)
    with pytest.raises(ValueError, match="recorded"):
        start.elapsed_time(end)
    start.record(), side.wait_event(start), side.record_event(end).synchronize()
    assert waits == [(side.cuda_stream, 0)] and end.query() and start.elapsed_time(end) >= 0
    with pytest.raises(ValueError, match="enable_timing"):
        start.elapsed_time(side.record_event())


@pytest.mark.parametrize(
    "wait",
    [
        lambda stream: jt.cuda.synchronize(),
        lambda stream: stream.synchronize(),
        lambda stream: stream.query(),
        lambda stream: stream.record_event().synchronize(),
        lambda stream: stream.record_event().query(),
        lambda stream: jt.ones(1, device="cuda").item(),
    ],
)
def test_waiting_raises_a_late_failure_once(wait):
    stream = jt.cuda.current_stream()
    failures.mailbox(stream.device).words[:] = failures.register(IndexError), 42
    with pytest.raises(IndexError, match="42"):
        wait(stream)
    wait(stream)


def test_memory_stays_with_its_stream():
    with jt.cuda.Stream():
        address = jt.empty(999, device="cuda").data_ptr()
        assert jt.empty(999, device="cuda").data_ptr() == address
    assert jt.empty(999, device="cuda").data_ptr() != address


def test_recorded_memory_waits_for_the_other_stream(monkeypatch):
    jt.cuda.empty_cache()  # an idle block of this size, from another test, would be taken first
    x, allocated = jt.empty(12345, device="cuda"), jt.cuda.memory_allocated()
    address = x.data_ptr()
    x[1:].record_stream(jt.cuda.Stream())
    del x
    assert jt.cuda.memory_allocated() < allocated
    with monkeypatch.context() as patch:
        patch.setattr(session.driver(), "event_is_done", lambda event: False)
        other = jt.empty(12345, device="cuda")
    jt.cuda.synchronize()
    assert other.data_ptr() != address == jt.empty(12345, device="cuda").data_ptr()
    with pytest.raises(TypeError, match="record_stream"):
        other.record_stream(None)


@pytest.mark.parametrize("stays", [False, True])
def test_backward_is_ordered_with_the_streams_of_the_forward_pass(waits, stays):
    x, side, loader = jt.ones(2, device="cuda", requires_grad=True), jt.cuda.Stream(), jt.cuda.Stream(priority=-2)
    with loader:
        ones = jt.ones(2).cuda()
    side.wait_stream(jt.cuda.current_stream())
    with side:
        y = x * x
    waits.clear()
    with jt.cuda.stream(side if stays else None):
        y.backward(ones)
    caller, other = (side.cuda_stream, 0) if stays else (0, side.cuda_stream)
    assert waits.index((caller, other)) < waits.index((other, caller))
    assert not any(loader.cuda_stream in pair for pair in waits)
    assert x.grad.tolist() == [2, 2]
