import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from jittensor.codegen import cache, target
from jittensor.codegen import vocabulary as v
from jittensor.codegen.arguments import Address, Const, Routine, Status
from jittensor.codegen.vocabulary import In, Out
from jittensor.core import dtypes
from jittensor.runtime.launch import Launch, precompile

COEFFICIENTS = (0.1, 2, -0.3)


class Strided(NamedTuple):
    data: In
    stride: int
    offset: int = 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_literals_are_weak(run, dtype):
    def kernel(start, stop, out: Out, x: In, scale):
        total = 0.0
        for i in range(stop):
            total += x[i] * 0.1 if i % 2 else 0.3
        polynomial = 0.0
        for coefficient in COEFFICIENTS:
            polynomial = polynomial * x[1] + coefficient
        out[0], out[1], out[2] = total, x[1] * stop * scale * (1 / stop), polynomial

    x, out = np.array([1.1, 2.3, 3.7], dtype), np.zeros(3)
    run(kernel, 3, out, x, 0.7)
    assert out.tolist() == [0.3 + x[1] * 0.1 + 0.3, x[1] * 3 * 0.7 * (1 / 3), (x[1] * 0.1 + 2) * x[1] - 0.3]


def magnitude(x, mode, bias=None, *, twice=False):
    if v.is_float(x):
        result = v.sqrt(x * x)
    elif mode == "bits" and v.dtype_of(x) is dtypes.int64:
        result = x & 3
    else:
        result = x.no_such_attribute
    if bias is not None:
        result += bias[0]
    return result * 2 if twice else result


def test_a_string_is_not_the_number_that_it_spells(run):
    def kernel(i, out: Out, text):
        out[i] = 2 if text == "2" else 3

    out = np.zeros(1)
    run(kernel, 1, out, "2", per_item=True)
    assert out.tolist() == [2]


def test_branches_ruled_out_are_not_typed(run):
    def kernel(i, out: Out, x: In, mode, bias):
        out[i] = magnitude(x[i], mode, bias=bias, twice=True)

    out = np.zeros(2)
    run(kernel, 2, out, np.array([-1.5, 2.0]), "bits", None, per_item=True)
    assert out.tolist() == [3, 4]
    run(kernel, 2, out, np.array([5, 6]), "bits", [10], per_item=True)
    assert out.tolist() == [22, 24]
    with pytest.raises(TypeError, match=r'(?s)test_language.py", line \d+\s+result = x.no_such_attribute.*magnitude'):
        run(kernel, 2, out, np.array([5, 6]), "other", None, per_item=True)


def test_tuples_records_and_generated_source(run):
    scope = {}
    exec("def combine(a, b, c): return a * b + c", scope)

    def element(operand, i):
        moved = Strided(operand.data + operand.offset, stride=operand.stride)
        data, stride, offset = moved
        return data[i * stride + offset]

    def kernel(i, out: Out, function, *operands):
        out[i] = function(*v.each(element, (operands[0], *operands[1:]), i))

    a, b, c, out = np.arange(6.0), np.arange(3, dtype=np.int8), np.array([True]), np.zeros(3, np.float32)
    run(kernel, 3, out, scope["combine"], Strided(a, -2, 5), Strided(b, 1), Strided(c, 0), per_item=True)
    np.testing.assert_array_equal(out, a[::-2] * b + 1)


@pytest.mark.parametrize("bounds", [(0, 10, 3), (10, -2, -4), (5, 5, 1), (3, 0, 1)])
def test_loops_with_run_time_steps(run, bounds):
    def kernel(start, stop, out: Out, bounds):
        a, b, total = 0, 1, 0
        for i in range(*bounds):
            if i in (3, 2):
                continue
            a, b = b, a + b
            total += i * a
        out[0] = total

    out, expected = np.zeros(1, np.int64), [0]
    run(kernel, 1, out, bounds)
    kernel(0, 1, expected, bounds)
    assert out.tolist() == expected


def test_one_driver_serves_many_routines(run):
    def driver(start, stop, routine, out, x):
        routine(stop - start, (out, x))

    def scale(count, out: Out, x: In, factor):
        for i in range(count):
            out[i] = x[i] * factor

    for dtype in (dtypes.float32, dtypes.int16):
        x, out = np.arange(5).astype(dtype.name), np.zeros(5, dtype.name)
        before = cache.counters.compiles + cache.counters.loads
        routine = Routine(scale, (0, Address(dtype), Address(dtype), Const(3)))
        run(driver, 5, routine, out.view(np.uint8), x.view(np.uint8))
        np.testing.assert_array_equal(out, x * 3)
    assert cache.counters.compiles + cache.counters.loads == before + 1


def test_a_report_is_returned(run):
    def kernel(i, indices: In, status):
        if indices[i] <= 0:
            v.report(status, indices[i])

    results = [run(kernel, 2, np.array([1, last]), Status(), per_item=True) for last in (2, 0, -7)]
    assert results == [None, 0, -7]


def writes_input(start, stop, x: In):
    x[0] = 1


def raises(start, stop, x: In):
    raise ValueError


def recurses(start, stop, x: In):
    recurses(start, stop, x)


def misspells(start, stop, x: In):
    return missing  # noqa: F821


def branches_on_a_vec(start, stop, x: In):
    return 1 if v.vload(x) > 0 else 2


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (writes_input, "declares as In"),
        (raises, "no raise"),
        (recurses, "recursion must end"),
        (misspells, "'missing' is not defined"),
        (branches_on_a_vec, "neither true nor false"),
    ],
)
def test_mistakes_name_the_line(run, kernel, message):
    with pytest.raises(TypeError, match=rf"(?s){kernel.__name__}.*{message}.*test_language.py"):
        run(kernel, 1, np.zeros(1))


def test_loops_vectorise_and_tiles_stay_in_registers(monkeypatch, capsys):
    def kernel(start, stop, out: Out, x: In):
        for i in range(start, stop):
            out[i] = x[i] * 0.5
        tile = v.local(v.vload(x), 12)
        for k in v.unroll(12):
            tile[k] = 0
        for i in range(stop):
            for row in v.unroll(6):
                for column in v.unroll(2):
                    k = 2 * row + column
                    tile[k] = v.fma(x[i + row], v.vload(x, i + column * 64), tile[k])
        for k in v.unroll(12):
            v.vstore(out, k * v.lanes(x), tile[k])

    monkeypatch.setenv("JITTENSOR_DEBUG", "ir")
    precompile(Launch(kernel, 1, 1.0, (Address(dtypes.float32), Address(dtypes.float32))))
    text = capsys.readouterr().err.partition("; launcher")[0]
    assert f"fmul <{target.lanes(dtypes.float32)} x float>" in text
    assert "alloca" not in text
    assert "memcheck" not in text


def test_a_loop_with_a_long_body_is_unrolled(monkeypatch, capsys):
    def kernel(start, stop, out: Out, x: In):
        sums = v.local(x, 4)
        for k in v.unroll(4):
            sums[k] = x[k] * x[k + 1] + x[k + 2] * x[k + 3] + x[k + 4] * x[k + 5] + x[k + 6] * x[k + 7]
            sums[k] += x[k] * x[k + 7] + x[k + 2] * x[k + 5] + x[k + 4] * x[k + 3] + x[k + 6] * x[k + 1]
            sums[k] *= x[k] * x[k + 2] + x[k + 1] * x[k + 3] + x[k + 4] * x[k + 6] + x[k + 5] * x[k + 7]
        out[0] = sums[0] * sums[3] + sums[1] * sums[2]

    monkeypatch.setenv("JITTENSOR_DEBUG", "ir")
    precompile(Launch(kernel, 1, 1.0, (Address(dtypes.float32), Address(dtypes.float32))))
    text = capsys.readouterr().err.partition("; launcher")[0]
    assert "fmul" in text
    assert "alloca" not in text


def test_the_documented_example():
    page = (Path(__file__).parents[2] / "docs" / "kernel-language.md").read_text()
    scope = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], scope)
    x, out = np.random.default_rng(0).random((100, 500), np.float32), np.zeros(100, np.float32)
    scope["run"](out.ctypes.data, x.ctypes.data, 0.5)
    np.testing.assert_allclose(out, x.sum(1) * 0.5, rtol=1e-5)
