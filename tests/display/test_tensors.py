import base64
import io
import math
import re

import numpy as np
import pytest
from PIL import Image

import jittensor as jt
from jittensor.api.printing.heat_maps import BLANK, LEVELS, MINUS_INF, NAN, PLUS_INF
from jittensor.codegen.cache import counters
from jittensor.core import dtypes


def text_of(tensor):
    return " ".join(re.sub("<[^>]*>", " ", tensor._repr_html_()).split())


def pictures(tensor):
    """The palette indices of each picture but for the legend's, as an independent decoder reads them."""
    sources = re.findall(r'alt="(?:heat map|pattern)[^>]*base64,([^"]*)"', tensor._repr_html_())
    return [np.array(Image.open(io.BytesIO(base64.b64decode(each)))) for each in sources]


def cells(tensor, shape):
    (picture,) = pictures(tensor)
    return picture[:: picture.shape[0] // shape[0], :: picture.shape[1] // shape[1]].astype(int)


def test_the_heading_says_what_it_is(device):
    x = jt.tensor([[1.0, 2.0, 6.0]], device=device, requires_grad=True)
    assert text_of(x).startswith(f"Tensor [1, 3] float32 {x.device} requires grad 1 6 mean 3 std 2.646 tensor([[1., 2.")
    assert "grad_fn TBackward0" in text_of(x.t())
    assert "needs no grad" in text_of(x.detach())
    x.grad = x.detach()
    assert "has .grad" in text_of(x)
    assert text_of(jt.nn.Parameter(x.detach())).startswith("Parameter [1, 3]")


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_colours_and_marks(place):
    x = jt.tensor([[-2.0, 0.0, 1.0, 2.0], [math.nan, math.inf, -math.inf, -1.0]], device=place)
    want = np.array([[0, BLANK, BLANK + LEVELS // 2, BLANK + LEVELS], [NAN, PLUS_INF, MINUS_INF, LEVELS // 2]])
    np.testing.assert_array_equal(cells(x, (2, 4)), want)
    np.testing.assert_array_equal(cells(x.t()[1:], (3, 2)), want.T[1:])
    assert "1 NaN 1 inf 1 -inf" in text_of(x)


def test_one_nan_in_a_million_is_marked_in_its_place():
    values = np.ones((1000, 1000), np.float32)
    values[250, 750] = math.nan
    for x, place in ((jt.from_numpy(values), (0.25, 0.75)), (jt.from_numpy(values).t(), (0.75, 0.25))):
        (picture,) = pictures(x)
        np.testing.assert_allclose(np.argwhere(picture == NAN).mean(0) / picture.shape, place, atol=0.01)
        assert "1 NaN" in text_of(x) and "Sampled" not in text_of(x)


def test_of_many_matrices_those_with_nan_are_shown():
    values = np.zeros((5, 1, 20, 3, 3, 1), np.float32)
    values[4, 0, 17, 1, 1] = math.nan
    x = jt.from_numpy(values)
    assert "[4, 0, 17, :, :, 0] 8 of 100 matrices" in text_of(x)
    assert [NAN in each for each in pictures(x)] == [False] * 7 + [True]


@pytest.mark.parametrize("shape", [(10**12,), (10**6, 10**6), (10,) * 12, (2,) * 40])
def test_a_huge_tensor_is_sampled_and_nothing_compiles(shape):
    x = jt.from_numpy(np.array(1.5, np.float32)).expand(shape)
    before = counters.compiles + counters.loads
    page = x._repr_html_()
    assert re.search(rf"Sampled: [\d,]+ of {math.prod(shape):,} elements", page) and "1.5000" in page
    assert len(page) < 60_000
    assert counters.compiles + counters.loads == before


def test_a_sample_is_an_even_grid():
    column = jt.from_numpy(np.arange(4096.0))[:, None]
    assert "0 4092 mean 2046" in text_of(column.expand(4096, 4096))


def test_a_summary_of_high_rank_is_bounded():
    text = repr(jt.from_numpy(np.arange(10)).expand((10,) * 12))
    assert text.count("[0, 1, 2,") == 6**5 and text.endswith("...])")


def test_display_changes_nothing():
    x = jt.tensor([1.0, 2.0], requires_grad=True)
    y, state = x * x, jt.get_rng_state().tolist()
    node = y.grad_fn
    y._repr_html_()
    assert (y.grad_fn, y._version, jt.get_rng_state().tolist()) == (node, 0, state)
    assert y.untyped_storage().resizable()
    y.backward(x.detach())
    assert x.grad.tolist() == [2, 8]


@pytest.mark.filterwarnings("error")
def test_every_dtype(request):
    names = ["bool", "uint64", "bfloat16", "float16", "complex128", "float8_e5m2"]
    for name in [*dtypes.ORDINARY, "complex32", "float8_e4m3fn"] if request.config.getoption("--full") else names:
        x = jt.tensor([0.0, 1.0, 1.0]).to(getattr(jt, name))
        assert cells(x, (1, 3)).tolist() == [[BLANK, BLANK + LEVELS, BLANK + LEVELS]], name
    assert "magnitude 1 5" in text_of(jt.tensor([3 + 4j, 1j]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [[1.7e308, -1.7e308], [5e-324, 0.0], [math.nan], [0.0, 0.0], [-3.0, -3.0]])
def test_extreme_values(values):
    x = jt.from_numpy(np.array(values))
    assert (np.sign(cells(x, (1, len(values))) - BLANK) == np.sign(np.nan_to_num(values, nan=1))).all()
    assert not re.search("(mean|std) nan", text_of(x))


def test_tensors_with_nothing_to_draw():
    assert text_of(jt.tensor(2.5)).endswith("[] float32 cpu needs no grad tensor(2.5000)")
    assert text_of(jt.empty(0, 3)).endswith("tensor([], size=(0, 3))")
    assert "[4, 5] float32 meta" in text_of(jt.empty(4, 5, device="meta"))
    assert "sparse_coo 0 stored" in text_of(jt.sparse_coo_tensor(size=(3, 3)))


def test_a_subclass_keeps_its_own_text_and_its_name_is_escaped():
    class Own(jt.nn.Parameter):
        def __repr__(self):
            return "mine"

    assert Own()._repr_html_() is None
    assert jt.nn.UninitializedParameter()._repr_html_() is None
    page = type("<script>", (jt.nn.Parameter,), {})()._repr_html_()
    assert "&lt;script&gt;" in page and "<script" not in page


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
@pytest.mark.parametrize("stretch", [1, 1000])
def test_sparse_patterns(layout, stretch):
    import scipy.sparse

    rows, columns = np.array([0, 0, 70, 127]), np.array([0, 99, 5, 60])
    matrix = scipy.sparse.coo_array(([1.0] * 4, (rows * stretch, columns * stretch)), (128 * stretch, 100 * stretch))
    x = jt.sparse.from_scipy(matrix.asformat(layout))
    assert np.argwhere(cells(x, (128, 100)) != BLANK).tolist() == np.stack([rows, columns], 1).tolist()
    assert f"sparse_{layout} 4 stored" in text_of(x)


def test_sparse_blocks_batches_and_other_ranks():
    blocks = np.ones((2, 2, 2, 3), np.float32)
    blocks[0, 1, 1, 2] = math.nan
    x = jt.sparse_bsr_tensor([[0, 1, 2]] * 2, [[1, 0], [0, 0]], jt.from_numpy(blocks), (2, 4, 6))
    assert cells(x, (2, 2)).tolist() == [[BLANK, 0], [NAN, BLANK]]
    assert "The first of 2 matrices" in text_of(x) and "a block of 2 by 3" in text_of(x)
    assert cells(jt.sparse_coo_tensor([[2]], [[1.0, 2.0]], (3, 2)), (1, 3)).tolist() == [[BLANK, BLANK, 0]]
    assert cells(jt.sparse_coo_tensor([[3], [0], [1]], [1.0], (4, 1, 2)), (1, 2)).tolist() == [[BLANK, 0]]
    assert np.argwhere(pictures(jt.sparse_coo_tensor([[1], [1]], [1.0], (2**31, 2**31)))[0] != BLANK).max() == 1


@pytest.mark.parametrize("layout", [jt.strided, jt.jagged])
def test_nested(layout):
    values = jt.from_numpy(np.arange(10, dtype=np.float32))
    x = jt.nested.nested_tensor([values[:size] for size in range(10)], layout=layout)
    assert [each.shape[1] // pictures(x)[0].shape[1] for each in pictures(x)][:5] == [1, 2, 3, 4, 5]
    assert "The first 8 of 10 components" in text_of(x) and "tensor([0., 1., 2.])" in text_of(x)


def test_quantized_tensors_show_what_they_stand_for():
    integers = jt.from_numpy(np.array([[1, 2], [3, 4]], np.int8))
    scales, zeros = jt.from_numpy(np.array([1.0, 10.0])), jt.from_numpy(np.array([0, 1]))
    assert "per_channel_affine needs no grad 1 30" in text_of(
        jt._make_per_channel_quantized_tensor(integers, scales, zeros, 1)
    )
    huge = jt._make_per_tensor_quantized_tensor(integers, 0.5, 0)[:1, :1].expand(10**6, 10**6)
    assert "0.5 0.5 mean 0.5" in text_of(huge)
