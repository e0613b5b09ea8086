from tests.operators.table import T, case

SINGLE = ("float32",)
X = T(3, 5, 37)
SCALES = T(5, low=0.02, high=0.2, dtype="float32")
WHOLE = T(5, low=-3, high=4, dtype="int32")


def parts(q):
    return q.int_repr(), q.dequantize()


def layers(t, x):
    q = t.quantize_per_tensor(x.contiguous(memory_format=t.channels_last), 0.01, 90, t.quint8)
    return parts(t.nn.functional.avg_pool2d(t.nn.functional.max_pool2d(q.relu(), 2), 3, 1))


def learned(t, function, x, scale, zero_point, *options):
    """PyTorch differentiates these in float32 alone, so the gradients count as values."""
    variables = [each.detach().requires_grad_() for each in (x, scale, zero_point)]
    result = function(*variables, *options)
    return result.detach(), t.autograd.grad(result, variables, x.detach())


case("quantize_per_tensor", lambda t, x: parts(t.quantize_per_tensor(x, 0.01, 90, t.quint8)), X, dtypes=SINGLE, grad=0)
case(
    "quantize_per_channel",
    lambda t, x, s, z: parts(t.quantize_per_channel(x, s, z, 1, t.qint8)),
    X,
    SCALES,
    WHOLE,
    dtypes=SINGLE,
    grad=0,
)
case("fake_quantize_per_tensor_affine", lambda t, x: t.fake_quantize_per_tensor_affine(x, 0.07, 3, -8, 15), X)
case(
    "fake_quantize_per_channel_affine",
    lambda t, x, s, z: t.fake_quantize_per_channel_affine(x, s, z, 1, -8, 15),
    X,
    SCALES,
    WHOLE,
)
case(
    "_fake_quantize_learnable_per_channel_affine",
    lambda t, x, s, z: learned(t, t._fake_quantize_learnable_per_channel_affine, x, s, z, 1, -8, 15, 0.5),
    X,
    SCALES,
    T(5, low=-3, high=4),
    dtypes=SINGLE,
    grad=0,
    tolerance=10,
)
case("quantize_and_pool", layers, T(2, 5, 8, 7), dtypes=SINGLE, grad=0)
case(
    "fake_quantize_per_tensor_affine.tensor_qparams",
    lambda t, x, s, z: t.fake_quantize_per_tensor_affine(x, s[0], z[0], -8, 15),
    *(X, SCALES, WHOLE),
    dtypes=SINGLE,
    grad=0,
)
case(
    "_fake_quantize_learnable_per_tensor_affine",
    lambda t, x, s, z: learned(t, t._fake_quantize_learnable_per_tensor_affine, x, s[:1], z, -8, 15, 0.5),
    *(X, SCALES, T(1, low=-3, high=4)),
    dtypes=SINGLE,
    grad=0,
    tolerance=10,
)
