"""Joining and repeating on CUDA, at the sizes that reach each kernel."""

import pytest

import jittensor as jt
from tests.kernels.index.test_cuda import assert_as_on_cpu, seeded, shifted, values  # noqa: F401 (a fixture)


@pytest.mark.parametrize("dtype", [jt.float32, jt.float16, jt.uint8, jt.complex128])
@pytest.mark.parametrize("widths", [(16, 64, 32), (1, 3, 2), (2001, 1, 1500), (16, 48) * 5, (1, 2100) * 20])
def test_cat_at_any_width_and_alignment(widths, dtype):
    parts = [values(3, width, dtype=dtype) for width in widths]
    assert_as_on_cpu(lambda *parts: jt.cat(parts, 1), *parts)
    assert_as_on_cpu(lambda *parts: jt.cat([shifted(each).flatten() for each in parts]), *parts)


def test_cat_of_slices_and_other_layouts():
    x = jt.randn(2, 8, 5, 16)
    assert_as_on_cpu(lambda x: jt.cat([x[..., 8:], x[..., :8]], -1), x)
    assert_as_on_cpu(lambda x: jt.cat([x[:1].expand(2, -1, -1, -1), x[:, 3:]], 1), x)
    assert_as_on_cpu(lambda x: jt.stack([x[..., ::2], x[..., 1::2]], -1), x)
    assert_as_on_cpu(lambda x: jt.cat([x[..., ::2], x.half()], -1), x)
    assert_as_on_cpu(lambda x: jt.cat([x.contiguous(memory_format=jt.channels_last)] * 2, 1), x)


@pytest.mark.parametrize("dtype", [jt.int64, jt.int32])
def test_repeat_interleave_of_many_counts(dtype):
    assert_as_on_cpu(jt.repeat_interleave, jt.randint(4, (20_000,), dtype=dtype))


@pytest.mark.parametrize(
    "repeats", [[], [1, 1], [3, 1], [4, -1], [2**63 - 1, 2**63 - 1, 5], [2, 2**63 - 1, 2**63 - 1, 3]]
)
def test_repeats_must_sum_to_the_size_given(repeats):
    repeats = jt.tensor(repeats, dtype=jt.int64, device="cuda")
    with pytest.raises(RuntimeError, match="must sum to 3"):
        jt.repeat_interleave(repeats, output_size=3).cpu()


@pytest.mark.parametrize("name", ["cat", "concat", "stack"])
@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_an_out_that_cannot_hold_the_result_is_a_type_error(name, place):
    with pytest.raises(TypeError, match="can't be cast"):
        getattr(jt, name)([jt.ones(2, device=place)] * 2, out=jt.empty(0, dtype=jt.int64, device=place))
