"""Products with compressed weights, beside their formulas in float64."""

import copy
import pickle

import numpy as np
import pytest
import torch
from torch.quantization._quantized_conversions import (
    pack_int4_to_int8,
    quantized_weight_reorder_for_mixed_dtypes_linear_cutlass,
)

import jittensor
from jittensor import nn
from jittensor.autograd.forward import jvp
from jittensor.dispatch import private
from jittensor.kernels.weights import cuda
from jittensor.nn import functional as F
from jittensor.quantization import quantize_linear_layers
from jittensor.sparse.semi_structured import SparseSemiStructuredTensor, to_sparse_semi_structured
from tests.compare import TOLERANCES, short, to_numpy

FORMATS = ("int8", "int4", "2:4")
# Rows of the input, and the weight's shape: each kernel, with whole and partial strips, words, groups and blocks.
SIZES = [(1, 70, 204), (2, 5, 2100), (5, 66, 76), (40, 67, 532), (1, 3, 0), (40, 3, 0), (0, 3, 8), (2, 0, 8)]
MORE_SIZES = [(rows, 131, 1100) for rows in (3, 4, 7, 16, 17, 25, 33, 70)] + [(1100, 9, 20), (1, 1, 4), (9, 1, 4)]


@pytest.fixture
def rng():
    jittensor.manual_seed(0)
    return np.random.default_rng(0)


@pytest.fixture
def put(device):
    def put(array, dtype=None):
        dtype = dtype or ("float32" if array.dtype.kind == "f" else array.dtype.name)
        return jittensor.from_numpy(array.copy()).to(getattr(jittensor, dtype)).to(device)

    return put


def close(got, want, tolerance=1.0):
    want = to_numpy(want) if isinstance(want, jittensor.Tensor) else want
    assert got.shape == want.shape
    allowed = tolerance * TOLERANCES.get(short(got.dtype), 0)
    np.testing.assert_allclose(to_numpy(got), want, rtol=allowed, atol=allowed)


def scattered(tensor):
    """The same values, one element into their storage, and with the dimensions in reverse order."""
    backing = tensor.new_zeros(tensor.numel() + 1)[1:].view(tensor.shape[::-1])
    return backing.permute(tuple(reversed(range(tensor.ndim)))).copy_(tensor)


def pruned(rng, rows, depth):
    """With none, one or two nonzeros in each group."""
    places = rng.random((rows, depth // 4, 4)).argsort(2).reshape(rows, depth)
    return rng.normal(size=(rows, depth)) * (places < 2) * (rng.random((rows, depth)) < 0.8)


def compressed(rng, put, format, rows, depth, dtype="float32", group=32):
    """Values, codes, and the matrix that they stand for, whose rows are of about unit length."""
    size = max(depth, 1) ** -0.5
    if format == "2:4":
        dense = put(pruned(rng, rows, depth) * size, dtype)
        return *jittensor._to_sparse_semi_structured(dense), to_numpy(dense).astype(float)
    if format == "int8":
        codes, scales = rng.integers(-128, 128, (rows, depth), "int8"), put(rng.random(rows) * size / 50, dtype)
        return scales, put(codes), codes * to_numpy(scales).astype(float)[:, None]
    codes = rng.integers(0, 16, (rows, depth), "uint8")
    groups = put(rng.normal(size=(-(-depth // group), rows, 2)) * size / 4, dtype)
    scales, zeros = np.repeat(to_numpy(groups).astype(float).T, group, 2)[..., :depth]
    return groups, private.pack_int4(put(codes), rows, depth, False), (codes - 8.0) * scales + zeros


@pytest.mark.parametrize("format", FORMATS)
def test_each_kernel_follows_the_formula(format, rng, put, pytestconfig):
    full = pytestconfig.getoption("--full")
    for dtype in ("float32", "float16", "bfloat16", "float64")[: 4 if full else 1]:
        for count, rows, depth in SIZES + MORE_SIZES * full:
            group = int(rng.choice([32, 64, 128, 256]))
            values, codes, dense = compressed(rng, put, format, rows, depth, dtype, group)
            x, bias = put(rng.normal(size=(count, depth)), dtype), put(rng.normal(size=rows), dtype)
            form, want = (format, (rows, depth), group), to_numpy(x) @ dense.T
            close(private.expand_weight(values, codes, *form), dense)
            close(private.compressed_linear(x, values, codes, None, *form), want)
            close(private.compressed_linear(*map(scattered, (x, values, codes, bias)), *form), want + to_numpy(bias))


@pytest.mark.parametrize("format", ["int8", "int4"])
def test_infinities_and_nan_stay_in_their_rows(format, rng, put):
    values, codes, dense = compressed(rng, put, format, 70, 44)
    for count in (3, 40):
        x = rng.normal(size=(count, 44))
        x[0, 43], x[1, 0] = np.inf, np.nan
        with np.errstate(invalid="ignore"):
            want = (x[:, None] * dense).sum(2)
        close(private.compressed_linear(put(x), values, codes, None, format, (70, 44), 32), want)


def test_a_large_weight_is_expanded_in_blocks(rng, put, monkeypatch):
    monkeypatch.setattr(cuda, "_EXPANDED_BYTES", 1)
    values, codes, dense = compressed(rng, put, "int4", 150, 12)
    x, bias = rng.normal(size=(18, 12)), rng.normal(size=150)
    close(private.compressed_linear(put(x), values, codes, put(bias), "int4", (150, 12), 32), x @ dense.T + bias)


@pytest.mark.parametrize("format", FORMATS)
def test_derivatives(format, rng, put):
    """The product is linear in each operand, so a change of the loss is the gradient times the step."""
    values, codes, dense = compressed(rng, put, format, 5, 44)
    operands, weights = [put(rng.normal(size=(2, 44))), values, put(rng.normal(size=5))], rng.normal(size=(2, 5))
    steps = [put(rng.normal(size=each.shape) / 100) for each in operands]

    def linear(x, values, bias):
        return private.compressed_linear(x, values, codes, bias, format, (5, 44), 32)

    leaves = [each.clone().requires_grad_() for each in operands]
    gradients = jittensor.autograd.grad(linear(*leaves), leaves, put(weights))
    close(gradients[0], weights @ dense)
    changes = []
    for position, (gradient, step) in enumerate(zip(gradients, steps, strict=True)):
        moved = [each + step if place == position else each for place, each in enumerate(operands)]
        changes.append(to_numpy(linear(*moved) - linear(*operands)))
        assert np.vdot(to_numpy(gradient), to_numpy(step)) == pytest.approx(np.vdot(changes[-1], weights), abs=1e-4)
    close(jvp(linear, operands, steps)[1][0], sum(changes))


def test_int4_products_equal_pytorchs(rng, put):
    codes, x = rng.integers(0, 16, (80, 256), "int32"), rng.normal(size=(2, 256)).astype("float32")
    theirs = torch._convert_weight_to_int4pack_for_cpu(torch.from_numpy(codes), 2)
    for group, tiles in ((32, 2), (64, 4), (256, 8)):
        groups = (rng.normal(size=(256 // group, 80, 2)) / 50).astype("float32")
        want = torch._weight_int4pack_mm_for_cpu(torch.from_numpy(x), theirs, group, torch.from_numpy(groups)).numpy()
        two_to_a_byte = (codes[:, ::2] << 4 | codes[:, 1::2]).astype("uint8")
        packed = jittensor._convert_weight_to_int4pack(put(two_to_a_byte), tiles)
        assert (
            packed.shape == torch._convert_weight_to_int4pack(torch.tensor(two_to_a_byte, device="meta"), tiles).shape
        )
        close(jittensor._weight_int4pack_mm(put(x), packed, group, put(groups)), want)
        as_bytes = scattered(jittensor._convert_weight_to_int4pack_for_cpu(put(codes), tiles))
        close(jittensor._weight_int4pack_mm_for_cpu(put(x), as_bytes, group, put(groups)), want)


def test_the_stored_formats_are_those_of_the_docs(rng, put):
    codes = rng.integers(0, 16, (70, 16), "int32")
    words = (codes.reshape(70, 2, 8).astype("uint32") << 4 * np.arange(8, dtype="uint32")).sum(2, dtype="uint32")
    stored = np.concatenate([words[:64].T.ravel(), words[64:].T.ravel()])
    close(jittensor._convert_weight_to_int4pack_for_cpu(put(codes), 2), stored.view("uint8").reshape(70, 8))
    values, meta = jittensor._to_sparse_semi_structured(put(np.array([[0.0, 1, 0, 2, 0, 0, 3, 0, 0, 0, 0, 0]])))
    assert (values.tolist(), meta.tolist()) == ([[1, 2, 0, 3, 0, 0]], [[0b01_00_10_00_11_01]])


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_int_mm_is_exact(dtype, rng, put):
    for rows, depth, columns in [(1, 72, 5), (3, 4, 1), (8, 2052, 66), (13, 7, 3), (2, 0, 3), (0, 4, 3)]:
        a = rng.integers(-128, 128, (rows, depth), "int8").view(dtype)
        b = rng.integers(-128, 128, (depth, columns), "int8")
        a[:1], b[:, :1] = -128 if dtype == "int8" else 255, -128
        for arrange in (lambda x: x, scattered):
            close(jittensor._int_mm(arrange(put(a)), arrange(put(b))), a.astype("int32") @ b.astype("int32"))


class ClaimsCuda(torch.Tensor):
    """PyTorch reorders only CUDA tensors, but with operators that any device has."""

    device = type("Device", (str,), {"type": "cuda"})("cpu")


@pytest.mark.parametrize("bits", [8, 4])
def test_mixed_dtypes_linear_reads_cutlass_order(bits, rng, put):
    codes = rng.integers(-(1 << bits - 1), 1 << bits - 1, (128, 192), "int8")
    weight = torch.from_numpy(codes) if bits == 8 else pack_int4_to_int8(torch.from_numpy(codes))
    ordered = quantized_weight_reorder_for_mixed_dtypes_linear_cutlass(
        weight.as_subclass(ClaimsCuda), torch.int8 if bits == 8 else torch.quint4x2, transpose=True
    )
    x, scales = rng.normal(size=(1, 2, 192)), rng.random(128) / 500
    close(jittensor._mixed_dtypes_linear(put(x), put(ordered.numpy()), put(scales)), x @ codes.T * scales)


def test_any_metadata_names_places_within_the_groups(rng, put):
    values, meta = rng.normal(size=(5, 22)), rng.integers(-(1 << 15), 1 << 15, (5, 3), "int16")
    places = (meta[..., None] >> np.arange(0, 16, 2) & 3).reshape(5, 24)[:, :22] + np.arange(22) // 2 * 4
    dense = np.zeros((5, 44))
    np.add.at(dense, (np.arange(5)[:, None], places), values)
    for count in (1, 40):
        x = rng.normal(size=(count, 44))
        close(jittensor._sparse_semi_structured_linear(put(x), put(values), put(meta)), x @ dense.T)


def test_int8_pairs_are_summed_exactly(rng, put, pytestconfig):
    dense = (pruned(rng, 9, 76) * 30).astype("int8")
    weight, bias = jittensor._to_sparse_semi_structured(put(dense)), rng.integers(-999, 999, 9, "int32")
    for count in (2, 40)[: 1 + pytestconfig.getoption("--full")]:
        x = rng.integers(-128, 128, (count, 76), "int8")
        want = x.astype("int32") @ dense.T.astype("int32")
        got = jittensor._sparse_semi_structured_linear(put(x), *weight, bias=put(bias), out_dtype=jittensor.int32)
        close(got, want + bias)
        close(jittensor._sparse_semi_structured_mm(*weight, put(x.T)), want.T.astype("int8"))


PRODUCTS = {
    "to_dense": lambda w, x: w.to_dense() + w.t().to_dense().T,
    "linear": lambda w, x: F.linear(x(2, 1, 12), w, x(5)) + F.linear(x(12), w, x(1)),
    "mm": lambda w, x: w.mm(x(12, 2)) + (x(2, 12) @ w.T).T,
    "batches": lambda w, x: w @ x(2, 12, 1),
    "vectors": lambda w, x: w.mv(x(12)) + w @ x(12) + x(12) @ w.mT,
    "across the groups": lambda w, x: x(2, 5) @ w + (w.t() @ x(5, 2)).T,
    "addmm": lambda w, x: x(5).addmm(x(2, 12), w.t()) + x(5, 1).addmm(w, x(12, 2), beta=2, alpha=3).T,
    "addmm that ignores its addend": lambda w, x: (x(2) * np.nan).addmm(w, x(12, 2), beta=0),
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_a_pairs_tensor_multiplies_like_the_dense_one(name, rng, put):
    def run(weight):
        rng, inputs = np.random.default_rng(1), []

        def x(*shape):
            inputs.append(put(rng.normal(size=shape)).requires_grad_())
            return inputs[-1]

        result = PRODUCTS[name](weight, x)
        result.backward(put(rng.normal(size=result.shape)))
        return [result, *[each.grad for each in inputs[name.endswith("addend") :]]]

    dense = put(pruned(rng, 5, 12)).requires_grad_()
    weight = to_sparse_semi_structured(dense)
    for got, want in zip(run(weight), run(dense), strict=True):
        close(got, want)
    is_kept = to_numpy(private.expand_weight(put(np.ones((5, 6))), weight.indices(), "2:4", (5, 12), 0))
    close(weight.grad.to_dense(), to_numpy(dense.grad) * is_kept)


def test_compressing_is_differentiable(rng, put):
    dense = put(np.array([[0.0, 1, 0, 2, 3, 4, 0, 0]])).requires_grad_()
    jittensor._to_sparse_semi_structured(dense)[0].square().sum().backward()
    close(dense.grad, 2 * dense)
    tangents = jvp(jittensor._to_sparse_semi_structured, [dense.detach()], [put(np.arange(8.0)[None])])[1]
    assert tangents[0].tolist() == [[1, 3, 4, 5]]


def test_a_pairs_tensor_as_a_layers_weight(rng, put, device):
    def layer_of(dense):
        layer = nn.Linear(12, 5)
        layer.weight = nn.Parameter(to_sparse_semi_structured(jittensor.tensor(dense, dtype=jittensor.float32)))
        return layer.to(device)

    dense, x = pruned(rng, 5, 12), put(rng.normal(size=(2, 12)))
    layer, loaded = layer_of(dense), layer_of(pruned(rng, 5, 12))
    want = to_numpy(x) @ dense.T + to_numpy(layer.bias)
    loaded.load_state_dict(pickle.loads(pickle.dumps(layer.state_dict())))
    for each in (layer, loaded, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert isinstance(each.weight, SparseSemiStructuredTensor) and isinstance(each.weight, nn.Parameter)
        close(each(x), want)
    assert not isinstance(x, SparseSemiStructuredTensor)
    assert repr(layer.weight.t()) == "SparseSemiStructuredTensor(shape=torch.Size([12, 5]))"
    assert loaded.to("meta", jittensor.float16)(x.to("meta", jittensor.float16)).shape == (2, 5)
    optimizer, losses = jittensor.optim.SGD(layer.parameters(), lr=0.05, momentum=0.5), []
    for _ in range(4):
        optimizer.zero_grad(set_to_none=False)
        losses.append((layer(x) * layer(x)).mean())
        losses[-1].backward()
        optimizer.step()
    assert losses[-1].item() < losses[0].item() / 2


def test_a_matrix_that_is_not_pairs_is_refused(put):
    dense = np.zeros((3, 24))
    dense[2, 20:23] = 1, np.nan, 1
    with pytest.raises(RuntimeError, match="not 2:4: row 2 has over two nonzeros in columns 20-23"):
        to_sparse_semi_structured(put(dense))


def m(*shape, dtype="float32"):
    return jittensor.empty(shape, dtype=getattr(jittensor, dtype), device="meta")


def pairs():
    return to_sparse_semi_structured(m(4, 16))


I8, U8, I16, I32 = [{"dtype": name} for name in ("int8", "uint8", "int16", "int32")]
BAD_CALLS = {
    "second matrix to be int8": lambda t: t._int_mm(m(2, 4, **I8), m(4, 2, **U8)),
    r"\[2, 4\] and \[3, 2\] cannot be": lambda t: t._int_mm(m(2, 4, **I8), m(3, 2, **I8)),
    "int32": lambda t: t._int_mm(m(2, 4, **I8), m(4, 2, **I8), out=m(2, 2)),
    r"scales to have shape \[3\]": lambda t: t._weight_int8pack_mm(m(2, 4), m(3, 4, **I8), m(2)),
    "cannot be multiplied": lambda t: t._weight_int8pack_mm(m(2, 5), m(3, 4, **I8), m(3)),
    "same dtype": lambda t: t._weight_int8pack_mm(m(2, 4, dtype="float16"), m(3, 4, **I8), m(3)),
    "innerKTiles must be": lambda t: t._convert_weight_to_int4pack(m(8, 64, **U8), 3),
    "multiple of 128": lambda t: t._convert_weight_to_int4pack(m(8, 32, **U8), 8),
    "group size must be one of": lambda t: t._weight_int4pack_mm(m(1, 32), m(1, 1, 32, 1, **I32), 0, m(1, 8, 2)),
    "multiple of the group size": lambda t: t._weight_int4pack_mm(m(1, 32), m(1, 1, 32, 1, **I32), 64, m(1, 8, 2)),
    "scales and zeros to have": lambda t: t._weight_int4pack_mm(m(1, 32), m(1, 1, 32, 1, **I32), 32, m(8, 1, 2)),
    "must come from": lambda t: t._weight_int4pack_mm(m(1, 32), m(1, 2, 16, 1, **I32), 32, m(1, 8, 2)),
    "CUTLASS's order": lambda t: t._mixed_dtypes_linear(m(1, 32), m(32, 8, **U8), m(8)),
    "activation must be": lambda t: t._mixed_dtypes_linear(m(1, 4), m(4, 8, **I8), m(8), activation="gelu"),
    "multiple of 4": lambda t: t._to_sparse_semi_structured(m(4, 6)),
    "metadata to have shape": lambda t: t._sparse_semi_structured_mm(m(4, 16), m(4, 1, **I16), m(32, 2)),
    "metadata to be int16": lambda t: t._sparse_semi_structured_mm(m(4, 16), m(4, 2, **I32), m(32, 2)),
    "only widen int8": lambda t: t._sparse_semi_structured_mm(m(4, 8), m(4, 1, **I16), m(16, 2), out_dtype=t.half),
    "addend for each row": lambda t: t._sparse_semi_structured_addmm(m(2), m(4, 8), m(4, 1, **I16), m(16, 2)),
    "all else dense": lambda t: pairs() @ pairs().t(),
    "no kernel for SemiStructured": lambda t: pairs().exp(),
    "same pattern": lambda t: pairs() + m(4, 16),
    "cuSPARSELt": lambda t: to_sparse_semi_structured(m(4, 16), alg_id=1),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_bad_calls_are_refused(message):
    with pytest.raises(RuntimeError, match=message):
        BAD_CALLS[message](jittensor)


@pytest.mark.parametrize("bits", [8, 4])
def test_quantizing_rounds_each_weight_to_the_nearest_code(bits, rng, put, device):
    dense = rng.normal(size=(7, 45)) + 5
    dense[0], dense[1] = 0, 3
    layer = nn.Linear(45, 7, device=device)
    layer.weight.data, bias = put(dense), layer.bias
    assert quantize_linear_layers(layer, bits, group_size=32 if bits == 4 else None) is layer
    steps = np.abs(dense).max(1, keepdims=True) / 127
    if bits == 4:
        steps = np.repeat(np.stack([np.ptp(dense[:, :32], 1), np.ptp(dense[:, 32:], 1)], 1), [32, 13], 1) / 15
    rounded = to_numpy(layer.weight)
    assert np.all(np.abs(rounded - dense) <= steps / 2 + 1e-5)
    x = put(rng.normal(size=(1, 2, 45)) / 10).requires_grad_()
    close(y := layer(x), to_numpy(x) @ rounded.T + to_numpy(bias))
    y.backward(put(np.ones((1, 2, 7))))
    close(x.grad, np.ones((1, 2, 7)) @ rounded)
    assert list(layer.parameters()) == [bias] and bias.grad.tolist() == [2] * 7
    assert layer.compressed.codes.nbytes == (7 * 45 if bits == 8 else 7 * 24)
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        layer(put(np.zeros(46)))


def tied_model(device):
    model = nn.Sequential(nn.Embedding(9, 9), *[nn.Linear(9, 9, bias=False) for _ in range(3)]).to(device)
    model[2].weight = model[1].weight = model[0].weight
    return model


@pytest.mark.parametrize("bits", [8, 4])
def test_a_quantized_model_keeps_its_ties_and_hooks_and_can_be_saved(bits, rng, put, device):
    def quantized(model):
        return quantize_linear_layers(model, bits, filter=lambda layer, path: path != "3")

    model, ids, calls = tied_model("cpu"), put(np.array([1, 8])), []
    handle = model[1].register_forward_hook(lambda *arguments: calls.append(1))
    table = to_numpy(model[0].weight).copy()
    want = quantized(model).to(device)(ids)
    handle.remove()
    assert calls == [1] and type(model[3]) is nn.Linear
    close(model[0].weight, table)
    state = pickle.loads(pickle.dumps(model.state_dict()))
    assert [key for key in state if key[0] == "1"] == ["1.compressed.scales", "1.compressed.codes"]
    loaded, adopted = quantized(tied_model(device)), quantized(tied_model("meta"))
    loaded.load_state_dict(state)
    adopted.load_state_dict(state, assign=True)
    for each in (loaded, adopted, copy.deepcopy(model), pickle.loads(pickle.dumps(model)), quantized(model)):
        assert each[1].compressed.codes is each[2].compressed.codes
        close(each(ids), want, 0)
    assert model.to("meta").half()(ids.to("meta")).dtype is jittensor.float16


def test_parents_that_read_a_weight_see_the_rounded_one(rng, put, device, pytestconfig):
    """The meta device runs the whole layer without compiling attention."""
    layer = nn.TransformerEncoderLayer(8, 2, 12, device=device if pytestconfig.getoption("--full") else "meta").eval()
    plain, x = copy.deepcopy(layer), put(rng.normal(size=(3, 1, 8))).to(layer.linear1.weight.device)
    quantize_linear_layers(layer, 4)
    for path in ("linear1", "linear2", "self_attn.out_proj"):
        assert hasattr(layer.get_submodule(path), "compressed")
        plain.get_submodule(path).weight.data = layer.get_submodule(path).weight
    assert layer(x).shape == x.shape
    if not x.is_meta:
        close(layer(x), plain(x))


def test_a_refused_model_is_left_as_it_was():
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
    model[1].weight.data[0, 0] = np.inf
    for options, message in [({}, "'1' is not finite"), ({"bits": 2}, "8 or 4"), ({"group_size": 32}, "with 4 bits")]:
        with pytest.raises(ValueError, match=message):
            quantize_linear_layers(model, **options)
    assert type(model[0]) is nn.Linear
