"""Quantized tensors and fake quantization, beside PyTorch."""

import copy
import pickle

import numpy as np
import pytest
import torch

import jittensor
from jittensor.autograd.forward import jvp
from tests.compare import assert_same, leaves, short
from tests.operators.recent.calls import carry

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ZERO_POINTS = {"quint8": 101, "qint8": -7, "qint32": 3}
SCALES = [0.1, 0.037, 0.3]
EXTREMES = [float("nan"), float("inf"), -float("inf"), 1e20, -1e20, 3e8, -0.0]


def near_ties(scale):
    """Halfway between two steps, and a float to each side: any other order of roundings shows."""
    ties = ((np.arange(-140, 170) + 0.5) * scale).astype(np.float32)
    return torch.from_numpy(np.concatenate([ties, np.nextafter(ties, ties + 1), np.nextafter(ties, ties - 1)]))


def described(value):
    if not getattr(value, "is_quantized", False):
        return value
    if value.qscheme() is (torch if isinstance(value, torch.Tensor) else jittensor).per_tensor_affine:
        parameters = [f"{value.q_scale():.6e}".replace(".", ","), value.q_zero_point()]
    else:
        parameters = [value.q_per_channel_scales(), value.q_per_channel_zero_points(), value.q_per_channel_axis()]
    return [value.dtype, value.qscheme(), value.int_repr(), value.dequantize(), *parameters]


def compare(function, device, *inputs, tolerance=0.0):
    got, want = [
        [described(each) for each in leaves(function(library, *carry(library, inputs, place)))]
        for library, place in ((jittensor, device), (torch, "cpu"))
    ]
    assert_same(got, want, tolerance)


def sample(t, device, name="quint8", shape=(2, 3, 6, 8), scale=0.1, seed=0):
    x = t.from_numpy(np.random.default_rng(seed).normal(0, 3, shape).astype(np.float32))
    return t.quantize_per_tensor(x.to(device if t is jittensor else "cpu"), scale, ZERO_POINTS[name], getattr(t, name))


def channel_sample(t, device):
    x, scales, zero_points = t.arange(24.0).view(2, 3, 4) - 9, t.tensor(SCALES), t.tensor([1, -2, 3])
    return t.quantize_per_channel(x.to(device if t is jittensor else "cpu"), scales, zero_points, 1, t.qint8)


@pytest.mark.parametrize("name", ZERO_POINTS)
def test_rounding_per_tensor(name, device, full):
    if not full and device != "cpu" and name != "quint8":
        pytest.skip("needs --full")
    for scale in SCALES:

        def quantize(t, x, scale=scale):
            return t.quantize_per_tensor(x, scale, ZERO_POINTS[name], getattr(t, name))

        compare(quantize, device, near_ties(scale))
        compare(lambda t, x: quantize(t, x).int_repr(), device, torch.tensor(EXTREMES))


@pytest.mark.parametrize(("name", "shift"), [("qint8", 0), ("quint8", 0.3), ("quint8", 0), ("qint32", 0)])
def test_rounding_per_channel(name, shift, device, full):
    if not full and (name, shift) not in (("qint8", 0), ("quint8", 0.3)):
        pytest.skip("needs --full")
    x = torch.stack([torch.cat([near_ties(scale), torch.tensor([] if shift else EXTREMES)]) for scale in SCALES])
    scales, zero_points = torch.tensor(SCALES, dtype=torch.float64), torch.tensor([3, 0, 90]) + shift
    for data, axis in ((x, 0), (x.t(), 1), (x[:, :0], 0)):
        compare(
            lambda t, *inputs, axis=axis: t.quantize_per_channel(*inputs, axis, getattr(t, name)),
            device,
            *(data, scales.float() if shift else scales, zero_points),
        )


def test_other_constructors(device):
    def build(t, x, integers, scales, zero_points):
        return [
            t.quantize_per_tensor(x, scales[0], zero_points[0], t.qint8),
            t.quantize_per_tensor([x, x * 2, x[0, 0]], scales, zero_points, t.qint8),
            t._make_per_tensor_quantized_tensor(integers, 0.5, 3),
            t._make_per_channel_quantized_tensor(integers, scales, zero_points, 0),
            t._empty_affine_quantized((2, 3), scale=0.5, zero_point=3, dtype=t.qint8, device=x.device).fill_(2),
            t._empty_per_channel_affine_quantized(
                (3, 5), scales=scales, zero_points=zero_points, axis=0, dtype=t.qint8, device=x.device
            ).copy_(x),
            t.dequantize([t.quantize_per_tensor(x[:0], 0.5, 0, t.qint8)]),
            integers.dequantize(),
        ]

    x, integers = torch.randn(3, 5), torch.randint(-128, 128, (3, 5), dtype=torch.int8)
    compare(build, device, x, integers, torch.tensor(SCALES), torch.tensor([1, -2, 3]))


def test_chosen_parameters(device):
    ranges = [(-1, 1), (0, 0), (0, 3), (-3, 0), (2, 5), (-1e-6, 3e-6), (0, 1e-5), (-1e-5, 0), (-1e-42, 0), (-1, 509)]
    for bounds in ranges + np.random.default_rng(0).normal(size=(20, 2)).tolist():
        x = torch.tensor(bounds, dtype=torch.float32)
        for reduced in (False, True):
            ours = carry(jittensor, x, device)
            assert jittensor._choose_qparams_per_tensor(ours, reduced) == torch._choose_qparams_per_tensor(x, reduced)
            for name in ("qint8", "quint8", "float16"):
                compare(lambda t, x, n=name, r=reduced: t.quantize_per_tensor_dynamic(x, getattr(t, n), r), device, x)


def assign(q, index, value):
    q[index] = value
    return q


def functional(name, *arguments, **keywords):
    return lambda t, q: getattr(t.nn.functional, name)(q, *arguments, **keywords)


OPERATORS = {
    "views": lambda t, q: [
        q[1],
        q[:, 1:, ::2],
        q[0, 0, 1:3],
        q[..., None],
        q.mT,
        q.view(-1),
        q.flatten(1),
        *q.chunk(2),
    ],
    "strided": lambda t, q: [q[1].as_strided((2, 2), (1, 3)), q[1].storage_offset(), q.unfold(2, 2, 2), *q.unbind(1)],
    "copies": lambda t, q: [q.mT.contiguous(), q.mT.reshape(-1), q.mT.clone().stride(), q.to(q.device, copy=True)],
    "channels last": lambda t, q: q.contiguous(memory_format=t.channels_last).dequantize().stride(),
    "indexing": lambda t, q: [q[[1, 0]], q[q > 1], q.index_select(1, t.tensor([2], device=q.device)), q.flip(1)],
    "item": lambda t, q: q[0, 1, 2, 3].item(),
    "writes": lambda t, q: assign(assign(assign(q, 0, 1.25), (1, 1), q[1, 2].dequantize() * 2), q > 2, -1.0),
    "writes to views": lambda t, q: [q[0].relu_(), q[1, 1].fill_(3), q],
    "copy_": lambda t, q: [q.clone().copy_(q.dequantize() * 3), q.copy_(sample(t, q.device, short(q.dtype), scale=2))],
    "fills": lambda t, q: [
        q.masked_fill(q > 0, 0.55),
        t.nn.functional.pad(q, (1, 2), value=0.5),
        t.empty_like(q).fill_(1),
    ],
    "cat": lambda t, q: [t.cat([q, q], 1), t.stack([q, q]), t.cat([q, sample(t, q.device, short(q.dtype), scale=0.3)])],
    "compare": lambda t, q: [q == q.flip(0), q != 0, q < 0.3, q <= q.flip(0), q >= q.dequantize().flip(1)],
    "equal": lambda t, q: [t.equal(q, other) for other in (q.clone(), q.flip(0), q.dequantize(), q[0])],
    "clamp": lambda t, q: [q.relu(), q.clamp(-0.33, 2.52), q.clamp(max=0.2), t.nn.functional.relu6(q)],
    "extremes": lambda t, q: [q.max(), q.min(), q.max(1), q.min(2, True)],
    "max_pool": lambda t, q: [t.nn.functional.max_pool2d(q, 3, 2, 1), t.quantized_max_pool1d(q[0], [2], [2])],
    "avg_pool2d": functional("avg_pool2d", 2),
    "mean": lambda t, q: [q.mean(1), q.mean(3, True)],
    "sigmoid": lambda t, q: q.sigmoid(),
    "threshold": functional("threshold", 0.25, 0.77),
}
ON_EVERY_DEVICE = ("views", "copy_", "item", "clamp")
MORE_OPERATORS = {
    "sort": lambda t, q: [q.sort(stable=True), q.topk(2).values],
    "arrange": lambda t, q: [
        q.repeat(1, 2, 1, 1),
        t.channel_shuffle(sample(t, q.device), 3),
        t.nn.functional.pad(q[0], (1, 2), "reflect"),
    ],
    "adaptive_avg_pool2d": functional("adaptive_avg_pool2d", (3, 4)),
    "global pooling": lambda t, q: t.nn.functional.adaptive_avg_pool2d(q[..., :5, :5], 1),
    "avg_pool3d": lambda t, q: t.nn.functional.avg_pool3d(q[None], 2),
    "nearest": functional("interpolate", scale_factor=2),
    "bilinear": functional("interpolate", scale_factor=2, mode="bilinear"),
    "std": lambda t, q: q.std(2),
    "tanh": lambda t, q: q.tanh(),
    "hardsigmoid": lambda t, q: t.nn.functional.hardsigmoid(sample(t, q.device, short(q.dtype), scale=0.0917)),
    "gelu": functional("gelu"),
    "leaky_relu": functional("leaky_relu", 0.0123),
}


@pytest.mark.parametrize("name", OPERATORS | MORE_OPERATORS)
def test_operator(name, device, full):
    if not full and (name in MORE_OPERATORS or (device != "cpu" and name not in ON_EVERY_DEVICE)):
        pytest.skip("needs --full")
    # With steps of 2 ** -32, the last bit of a float32 function shows.
    dtypes = [each for each in ZERO_POINTS if each != "qint32" or name not in ("sigmoid", "tanh", "hardsigmoid")]
    for dtype in dtypes if full else dtypes[:1]:
        compare(lambda t, dtype=dtype: (OPERATORS | MORE_OPERATORS)[name](t, sample(t, device, dtype)), device)


def test_pooling_with_channels_last(device, full):
    def pool(t, name, shape):
        q, F = sample(t, device, name, shape).contiguous(memory_format=t.channels_last), t.nn.functional
        results = [F.max_pool2d(q, 3, 2, 1), F.max_pool2d(q, 2, 3, 1, 2, True)]
        # PyTorch's means round their ties one way or another in this format, so they are taken in the usual one.
        q = q.contiguous() if t is torch else q
        return [
            *results,
            F.avg_pool2d(q, 2),
            F.avg_pool2d(q, 3, 2, 1, True, False),
            F.avg_pool2d(q, 3, 1, 1, False, True, 4),
        ]

    for name in ("quint8", "qint8")[: 1 + full]:
        for shape in ((2, 3, 6, 7), (1, 70, 5, 4)):
            compare(lambda t, name=name, shape=shape: pool(t, name, shape), device)


def test_views_per_channel(device):
    def views(t):
        q = channel_sample(t, device)
        return q[0], q[:, 1], q[:, 1:], q[:, 1:2], q[None], q[:1].squeeze(0), q[..., ::2].clone(), q.clone().copy_(q)

    compare(views, device)
    q = channel_sample(jittensor, device)
    for view in (lambda x: x.permute(1, 2, 0), lambda x: x.expand(2, 2, 3, 4)[1, :, ::2], lambda x: x.unbind(1)[2]):
        assert jittensor.equal(view(q).dequantize(), view(q.dequantize()))
    assert jittensor.equal(q, copy.deepcopy(q)) and not jittensor.equal(q[:, :1], q[:, 1:2])
    for view in (q.flatten, lambda: q.view(6, 4), lambda: q.unfold(1, 2, 1), lambda: q.as_strided((2,), (1,)), q.relu):
        with pytest.raises(RuntimeError, match="per channel"):
            view()


def test_writes_keep_a_tensor_and_its_views_in_step(device):
    q, other = sample(jittensor, device, shape=(2, 4)), sample(jittensor, device, shape=(4,), scale=0.2, seed=1)
    q[0] = other
    assert q.q_scale() == 0.1 and jittensor.allclose(q.dequantize()[0], other.dequantize())
    before = q.dequantize()
    q[1].sigmoid_()
    assert jittensor.allclose(q.dequantize()[1], before[1].sigmoid(), atol=0.06)
    before = q.dequantize()
    assert jittensor.equal(q.t_().unsqueeze_(0).dequantize(), before.t()[None])
    assert q.resize_(5, 3).int_repr().shape == (5, 3)


@pytest.mark.parametrize("make", [lambda t, d: sample(t, d)[0, 0, :2], lambda t, d: sample(t, d)[:0], channel_sample])
def test_printing_pickling_and_moving(make, device):
    q = make(jittensor, device)
    assert (repr(q.cpu()), q.cpu().type()) == (repr(make(torch, "cpu")), make(torch, "cpu").type())
    for twin in (pickle.loads(pickle.dumps(q)), copy.deepcopy(q), q.cpu().to(device)):
        assert repr(twin) == repr(q) and twin.is_quantized and jittensor.equal(twin, q)
    assert jittensor.equal(jittensor.empty_like(q).copy_(q.cpu()), q)
    assert pickle.loads(pickle.dumps(q.qscheme())) is q.qscheme()
    meta = q.to("meta").clone()[:1]
    assert meta.dequantize().is_meta and meta.shape == q[:1].shape and "device='meta'" in repr(meta)


def test_limits():
    for name in ZERO_POINTS:
        ours, theirs = jittensor.iinfo(getattr(jittensor, name)), torch.iinfo(getattr(torch, name))
        assert (ours.min, ours.max, ours.bits) == (theirs.min, theirs.max, theirs.bits)


REFUSED = [
    (lambda t, x, q: t.quantize_per_tensor(x.double(), 0.1, 0, t.qint8), "only float32"),
    (lambda t, x, q: t.quantize_per_tensor(x, 0.1, 128, t.qint8), "from -128 to 127"),
    (lambda t, x, q: t.quantize_per_tensor(x, 0.1, 0, t.int8), "must be qint8"),
    (lambda t, x, q: t.quantize_per_tensor(q, 0.1, 0, t.qint8), "no kernel for Quantized"),
    (lambda t, x, q: t.quantize_per_channel(x, x[0], x[0].long(), 0, t.qint8), "vectors of length 2"),
    (lambda t, x, q: t.quantize_per_channel(x, x[0], x[0].long(), -1, t.qint8), "the axis"),
    (lambda t, x, q: t.quantize_per_channel(x, x[0], -x[0].long(), 1, t.quint8), "from 0 to 255"),
    (lambda t, x, q: t.quantize_per_tensor_dynamic(x / 0, t.qint8, False), "not finite"),
    (lambda t, x, q: t._make_per_tensor_quantized_tensor(x, 0.1, 0), "int8, uint8 or int32"),
    (lambda t, x, q: x.q_scale(), "not quantized"),
    (lambda t, x, q: q.q_per_channel_axis(), "not per tensor"),
    (lambda t, x, q: q + q, "^add: it has no kernel for Quantized"),
    (lambda t, x, q: x @ q, "no kernel for Quantized"),
    (lambda t, x, q: x[q], "expected a quantized tensor"),
    (lambda t, x, q: q.view(t.uint8), "no kernel for Quantized"),
    (lambda t, x, q: q.mean(dtype=t.float32), "that of the tensor"),
    (lambda t, x, q: q.float(), "use dequantize"),
    (lambda t, x, q: x.copy_(q), "use dequantize"),
    (lambda t, x, q: t.cat([q, x]), "expected a quantized tensor"),
    (lambda t, x, q: q.set_(q), "no single storage"),
    (lambda t, x, q: q.tolist(), "no single storage"),
    (lambda t, x, q: x.to(t.qint8), "a dense tensor cannot be qint8"),
    (lambda t, x, q: x.view(t.qint32), "a dense tensor cannot be qint32"),
    (lambda t, x, q: t.empty(2, dtype=t.qint8), "a dense tensor cannot be qint8"),
    (lambda t, x, q: t.zeros(2, dtype=t.qint8), "a dense tensor cannot be qint8"),
    (lambda t, x, q: t.tensor([1], dtype=t.qint8), "a dense tensor cannot be qint8"),
    (lambda t, x, q: t.frombuffer(bytearray(2), dtype=t.qint8), "a dense tensor cannot be qint8"),
    (lambda t, x, q: t.fake_quantize_per_tensor_affine(x, 0.1, 9, 0, 7), "zero_point must be from 0 to 7"),
    (lambda t, x, q: t.fake_quantize_per_tensor_affine(x, 0.1, 0, 1, 0), "must not exceed"),
    (lambda t, x, q: t.fake_quantize_per_tensor_affine(x.int(), 0.1, 0, 0, 7), "not implemented for int32"),
    (lambda t, x, q: t.fake_quantize_per_tensor_affine(x, x, x, 0, 7), "one real number"),
    (lambda t, x, q: t.fake_quantize_per_channel_affine(x, x[0], x[0].int(), 1, 2, 7).cpu(), "from 2 to 7, got 1"),
]


@pytest.mark.parametrize(("call", "message"), REFUSED)
def test_refusals(call, message, device):
    with pytest.raises(RuntimeError, match=message):
        call(jittensor, jittensor.ones(2, 3, device=device), sample(jittensor, device, shape=(2, 3)))


def test_fake_rounding_and_masks(device, full):
    x = torch.stack([torch.cat([near_ties(scale), torch.tensor([float("nan"), -float("inf")])]) for scale in SCALES])

    def fake(t, x, scales, whole, fractional):
        aten, on = t.ops.aten, t.ones(1, dtype=t.int64, device=x.device)
        return [
            aten.fake_quantize_per_tensor_affine_cachemask(x, 0.1, 7, -100, 127),
            aten._fake_quantize_per_tensor_affine_cachemask_tensor_qparams(x, scales[1], fractional[1], on, -9, 99),
            aten._fake_quantize_per_tensor_affine_cachemask_tensor_qparams(x, scales[1], fractional[1], on * 0, 0, 9),
            t.fake_quantize_per_tensor_affine(x[:, ::3], scales[2], fractional[0], -100, 127),
            aten.fake_quantize_per_channel_affine_cachemask(x, scales, whole, 0, -100, 127),
            aten.fake_quantize_per_channel_affine_cachemask(x.t().contiguous(), scales, fractional, 1, -100, 127),
            t.fake_quantize_per_channel_affine(x[:, :0], scales, whole, 0, -100, 127),
        ]

    parameters = torch.tensor(SCALES), torch.tensor([3, 0, -9], dtype=torch.int32), torch.tensor([3.0, 7.6, -2.0])
    for dtype in (torch.float32, torch.float64, torch.float16, torch.bfloat16)[: 4 if full else 1]:
        # With a fractional zero point, the last bit of a value may differ, but never its step.
        compare(fake, device, x.to(dtype), *parameters, tolerance=0.01)


def test_a_scale_may_change_between_the_passes(device):
    """An observer does that when its module is used twice."""
    x, scale = jittensor.arange(4.0, device=device).requires_grad_(), jittensor.ones(1, device=device)
    result = jittensor.fake_quantize_per_tensor_affine(x, scale, scale * 0, 0, 2)
    scale.fill_(9)
    result.sum().backward()
    assert x.grad.tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize(("shape", "axis"), [((3, 1500), None), ((2, 3, 5), 1), ((40, 3), 1), ((1, 3), 1), ((0, 3), 1)])
def test_learnable_gradients(shape, axis, device, full):
    def fake(t, *inputs):
        if axis is None:
            return t._fake_quantize_learnable_per_tensor_affine(*inputs, -8, 15, 0.5)
        return t._fake_quantize_learnable_per_channel_affine(*inputs, axis, -8, 15, 0.5)

    def gradients(t, weights, *inputs):
        result = fake(t, *[each.requires_grad_() for each in inputs])
        return result, t.autograd.grad(result, inputs, weights)

    generator, count = torch.Generator().manual_seed(0), 1 if axis is None else 3
    weights, x = torch.randn(2, *shape, generator=generator)
    inputs = (x, torch.tensor(SCALES[:count]), torch.tensor([2.5, -3.4, 40])[:count])
    if x.numel():
        compare(gradients, device, weights, *inputs, tolerance=20)
    else:
        assert gradients(jittensor, *carry(jittensor, (weights, *inputs), device))[1][1].tolist() == [0] * count
    if not full and device != "cpu":
        return  # the forward rule is made of plain operators
    weights, *inputs = carry(jittensor, (weights, *inputs), device)
    _, (tangent,) = jvp(lambda *inputs: fake(jittensor, *inputs), inputs, inputs)
    backward = sum(
        (each * x).sum().item() for each, x in zip(gradients(jittensor, weights, *inputs)[1], inputs, strict=True)
    )
    assert (tangent * weights).sum().item() == pytest.approx(backward, rel=1e-3, abs=1e-3)
