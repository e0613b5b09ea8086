"""Interrupts jittensor at many points, and checks what is left. It runs alone: python interruptions.py SCENARIO"""

import contextlib
import itertools
import math
import os
import random
import signal
import sys
import threading
import time
from array import array

import jittensor as jt
from jittensor import nn
from jittensor.core import interrupts
from jittensor.core.state import thread
from jittensor.dispatch.modes import ENTERED, Mode


def interrupt_at(point, function):
    """Send SIGINT at the nth place where Python would notice one. Returns whether the function got that far."""
    places, sent = itertools.count(), []

    def watch(frame, event, argument):
        code = frame.f_code
        is_exempt = event == "call" and code.co_code[frame.f_lasti + 1] >= 2
        if event in ("call", "c_return") and not is_exempt and code is not outer and next(places) == point:
            sys.setprofile(None)
            sent.append(f"{code.co_filename}:{frame.f_lineno}")
            signal.raise_signal(signal.SIGINT)

    outer = sys._getframe().f_code
    try:
        sys.setprofile(watch)
        function()
        sys.setprofile(None)
    except KeyboardInterrupt:
        check_state(sent)
        return True
    assert not sent, f"an interrupt was lost at {sent}"
    return False


def check_state(where):
    assert thread.grad_enabled and not (thread.inference or thread.pass_is_partial or thread.modes or ENTERED), where
    assert not thread.packers, where
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler, where


def check_another_thread_can_compile():
    results = []
    worker = threading.Thread(target=lambda: results.append(jt.tensor(2.0).neg().item()), daemon=True)
    worker.start()
    worker.join(120)
    assert results == [-2], "a lock is still held"


def compiles(count):
    """The first interrupt falls within the import of Numba."""
    os.environ["JITTENSOR_DEBUG"] = "uncached"
    x = jt.frombuffer(array("f", [0.5]), dtype=jt.float32)
    assert "numba" not in sys.modules
    names = ["sqrt", "floor", "ceil", "trunc", "exp", "log", "sin", "cos", "tan", "tanh", "asin", "acos", "atan"]
    points = [100_000] + [int(3 * 10 ** (4 * step / count)) for step in range(1, count)]
    for name, point in zip(names, points, strict=False):
        assert interrupt_at(point, getattr(x, name)), name
        assert math.isclose(getattr(x, name)().item(), getattr(math, name)(0.5), rel_tol=1e-6)
    check_another_thread_can_compile()


class Doubling(jt.autograd.Function):
    forward = staticmethod(lambda ctx, x: x + x)
    backward = staticmethod(lambda ctx, gradient: gradient + gradient)


def step(weight):
    weight.grad = None
    with Mode(), jt.autograd.graph.saved_tensors_hooks(lambda x: x, lambda x: x):
        loss = Doubling.apply(weight * weight).sum()
    with jt.autocast("cpu"):
        loss = loss + loss
    loss.backward()
    with jt.no_grad():
        return weight.grad + weight.grad


def first_calls(stride):
    """Each call has a new shape, so it is planned anew."""

    def weight(size):
        return nn.Parameter(jt.tensor([3.0] * size))

    step(weight(20))
    for count in itertools.count():
        x = weight(20 + count)
        was_interrupted = interrupt_at(count * stride, lambda: step(x))  # noqa: B023
        assert step(x).tolist() == [48] * (20 + count)
        if not was_interrupted:
            break
    assert count > 20
    point = 0
    while interrupt_at(point, lambda: step(x)):
        assert step(x).tolist() == [48] * (20 + count)
        point += 1
    assert point > 50
    check_another_thread_can_compile()


def timers(count):
    """Real signals, which show where Python does look for them."""
    x, rng = nn.Parameter(jt.tensor([3.0])), random.Random(0)
    step(x)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for _ in range(count):
        with contextlib.suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, rng.uniform(2e-5, 2e-4))
            while not lost:
                step(x)
        check_state("a timer")
    assert step(x).tolist() == [48]


def patience(_):
    """An interrupt waits, as does another soon after, but not one that comes much later."""
    reached = []

    @interrupts.uninterrupted
    def work():
        for pause in (0, 0, 0.02):
            interrupts.PATIENCE_SECONDS = 0.01 if pause else 1000
            time.sleep(pause)
            signal.raise_signal(signal.SIGINT)
            reached.append(pause)

    with contextlib.suppress(KeyboardInterrupt):
        work()
    assert reached == [0, 0]
    check_state("the end")


if __name__ == "__main__":
    lost = []
    sys.unraisablehook = lambda report: lost.append(f"{report.exc_value!r} in {report.object}")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # which a background job does not inherit
    globals()[sys.argv[1]](int(sys.argv[2]))
    assert not lost, lost
