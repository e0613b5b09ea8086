"""`library.kernel`: planners, meta functions and kernels of the user's own."""

import numpy as np
import pytest

import jittensor as jt
from jittensor import library
from jittensor.library.language import In, Out, report

STEP = 1


def take_item(index, out: Out, x: In, places: In, size, scale, failure):
    place = places[index] * STEP
    if 0 <= place < size:
        out[index] = x[place] * scale
    else:
        report(failure, place)


def take_meta(x, places, scale):
    if x.ndim != 1:
        raise ValueError("x must be a vector")
    return x.new_empty(places.shape)


@library.kernel("checks::take(Tensor x, Tensor places, float scale=1.0) -> Tensor", take_meta, ("CPU", "CUDA"))
def take(plan, out, x, places, scale):
    failure = plan.failure(lambda place: IndexError(f"{place} is out of range"))
    plan.for_each(take_item, out.numel(), out, x, places, x.shape[0], scale, failure)


def vector(device="cpu"):
    return jt.tensor(np.arange(10.0), device=device)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_one_kernel_serves_both_devices(device):
    places = jt.tensor([[3, 0], [1, 1]], device=device)
    assert take(vector(device), places).tolist() == [[3, 0], [1, 1]]
    assert take(vector(device), places, scale=0.5).tolist() == [[1.5, 0], [0.5, 0.5]]


def test_strided_arguments_meta_and_errors():
    assert take(vector()[::2], jt.tensor([1, 4])).tolist() == [2, 8]
    assert take(vector("meta"), jt.empty(2, 3, dtype=jt.int64, device="meta")).shape == (2, 3)
    with pytest.raises(IndexError, match="take: 10 is out of range"):
        take(vector(), jt.tensor([10]))
    with pytest.raises(ValueError, match=r"take: x must be a vector \(x: float64\[2, 5\]"):
        take(vector().view(2, 5), jt.tensor([1]))
    with pytest.raises(RuntimeError, match="same device"):
        take(vector(), jt.tensor([1], device="cuda"))
    with pytest.raises(TypeError, match="invalid combination"):
        take(vector(), 1)


def test_a_changed_constant_or_kernel_takes_effect(monkeypatch):
    def zero_item(index, out, *rest):
        out[index] = 0

    places = jt.tensor([2])
    assert take(vector(), places).item() == 2
    monkeypatch.setitem(globals(), "STEP", 3)
    assert take(vector(), places).item() == 6
    monkeypatch.setitem(globals(), "take_item", zero_item)
    assert take(vector(), places).item() == 0


def test_writes_to_a_strided_argument_on_the_cpu_only():
    def count_up(start, stop, x):
        for index in range(start, stop):
            x[index] += index

    @library.kernel("checks::count_up_(Tensor(a!) x) -> ()", lambda x: None, "CPU")
    def count_up_(plan, x):
        plan.for_ranges(count_up, x.numel(), x)

    x = vector()
    assert count_up_(x[::4]) is None
    assert (x.tolist(), x._version) == ([0, 1, 2, 3, 5, 5, 6, 7, 10, 9], 1)
    with pytest.raises(NotImplementedError, match="no kernel for CUDA"):
        count_up_(vector("cuda"))


def test_a_typing_error_points_at_the_line():
    def wrong(index, out):
        out[index] = out.shape

    op = library.kernel("checks::wrong(Tensor x) -> Tensor", jt.empty_like, "CPU")(
        lambda plan, out, x: plan.for_each(wrong, 1, out)
    )
    with pytest.raises(
        TypeError, match=rf'test_kernel.py", line {wrong.__code__.co_firstlineno + 1}\n +out\[index\] = out.shape'
    ):
        op(vector())
