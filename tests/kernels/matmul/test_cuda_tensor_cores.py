"""The tensor-core words, against the layouts in the PTX manual. On a real device this checks their PTX."""

import numpy as np
import pytest

import jittensor as jt
from jittensor.codegen.arguments import Address, Scratch
from jittensor.codegen.cuda.vocabulary import lane_index, sync_block
from jittensor.codegen.vocabulary import In, Out, convert, dtype_of, each, reinterpret, store
from jittensor.kernels.matmul.tensor_cores import (
    TENSOR_CORE_ARCHITECTURE,
    finish_copies,
    load_matrices,
    multiply_fragments,
    pack_halves,
    start_copy,
)
from jittensor.runtime.cuda import launch, session
from jittensor.runtime.launch import Launch

DEVICE = jt.device("cuda", 0)
GROUP, PAIR = np.divmod(np.arange(32)[:, None], 4)
halves = pytest.mark.parametrize("dtype", [jt.float16, jt.bfloat16], ids=str)


@pytest.fixture
def tensor_cores():
    if session.architecture(DEVICE) < TENSOR_CORE_ARCHITECTURE:
        pytest.skip("the device is too old")


def put(array, dtype):
    return jt.from_numpy(np.ascontiguousarray(array)).to(dtype).to(DEVICE)


def run(kernel, out, inputs, *arguments):
    tensors = (out, *inputs)
    described = Launch(kernel, 1, 0.0, (*[Address(x.dtype) for x in tensors], *arguments), threads=32, device=DEVICE)
    launch.bind(described)[0](session.enter(DEVICE), *[x.data_ptr() for x in tensors])
    return out.cpu().float().numpy()


def own_word(i, x, count):
    return convert(reinterpret(x, jt.int32)[lane_index() * count + i], jt.int32)


def multiply(c: Out, a: In, b: In):
    c += 4 * lane_index()
    words = each(own_word, (0, 1, 2, 3), a, 4), each(own_word, (0, 1), b, 2)
    c[0], c[1], c[2], c[3] = multiply_fragments(*words, (c[0], c[1], c[2], c[3]), dtype_of(a))


@halves
@pytest.mark.usefixtures("tensor_cores")
def test_multiply_fragments(dtype):
    a, b, c = [np.random.default_rng(sum(s)).integers(-9, 9, s) for s in ((16, 16), (16, 8), (16, 8))]
    i, j = np.arange(8), np.arange(4)
    of_a = GROUP + 8 * ~((i < 2) | ((i >= 4) & (i < 6))), 2 * PAIR + (i & 1) + 8 * (i >= 4)
    of_b = 2 * PAIR + (j & 1) + 8 * (j >= 2), GROUP
    of_c = GROUP + 8 * (j >= 2), 2 * PAIR + (j & 1)
    got = run(multiply, put(c[of_c], jt.float32), (put(a[of_a], dtype), put(b[of_b], dtype)))
    np.testing.assert_array_equal(got, (a @ b + c)[of_c])


def copy_and_load(out: Out, x: In, is_transposed, rows, shared):
    start_copy(shared, 8 * lane_index(), x + 8 * lane_index(), lane_index() < rows)
    finish_copies()
    sync_block()
    words = load_matrices(shared, 8 * (31 - lane_index()), is_transposed)
    each(store, reinterpret(out, jt.int32) + 4 * lane_index(), (0, 1, 2, 3), words)


@pytest.mark.parametrize("is_transposed", [False, True])
def test_copies_and_matrix_loads(is_transposed):
    x, out = np.arange(-128, 128).reshape(32, 8), put(np.ones((32, 4, 2)), jt.float16)
    got = run(copy_and_load, out, (put(x, jt.float16),), is_transposed, 29, Scratch(jt.float16, 256))
    x[29:] = 0
    matrices = x[::-1].reshape(4, 8, 8)
    matrices = matrices.swapaxes(1, 2) if is_transposed else matrices
    np.testing.assert_array_equal(got.swapaxes(0, 1), matrices[:, GROUP, 2 * PAIR + np.arange(2)])


def pack(out: Out, x: In):
    reinterpret(out, jt.int32)[lane_index()] = pack_halves(x[2 * lane_index()], x[2 * lane_index() + 1], dtype_of(out))


@halves
@pytest.mark.usefixtures("tensor_cores")
def test_pack_halves(dtype):
    x = np.random.default_rng(0).standard_normal(64, np.float32)
    x[:6] = np.nan, -np.inf, 1e5, 1e-7, 1 + 2.0**-11, 1 + 2.0**-8
    got = run(pack, put(np.zeros(64), dtype), (put(x, jt.float32),))
    np.testing.assert_array_equal(got, jt.from_numpy(x).to(dtype).float().numpy())
