from tests.operators.table import INEXACT, T, case

WIDE = ("float32", "float64")
EVERY = (*INEXACT, "int64")


def conv(name, function, input, weight, *, bias=True, dtypes=WIDE, layout=None, **options):
    channels = weight[1] * options.get("groups", 1) if "transpose" in function else weight[0]

    def run(t, x, *parameters):
        x = x.contiguous(memory_format=getattr(t, layout)) if layout else x
        return getattr(t.nn.functional, function)(x, *parameters, **options)

    inputs = (T(*input), T(*weight), *[T(channels)] * bias)
    case(f"{function} {name}".strip(), run, *inputs, dtypes=dtypes, tolerance=10)


conv("", "conv1d", (2, 3, 20), (4, 3, 3), padding=1, dtypes=EVERY)
conv("long", "conv1d", (2, 2, 1111), (3, 2, 5), stride=2, padding=3, dilation=2)
conv("unbatched same", "conv1d", (3, 9), (2, 3, 4), padding="same")
conv("sparse taps", "conv1d", (2, 3, 700), (2, 3, 2), stride=9, padding=40, dilation=300)

conv("", "conv2d", (2, 3, 8, 8), (5, 3, 3, 3), padding=1, dtypes=EVERY)
conv("panels", "conv2d", (1, 19, 5, 18), (131, 19, 2, 3), bias=False)
conv("many channels", "conv2d", (2, 150, 4, 5), (33, 150, 3, 2), padding=1)
conv("many boxes", "conv2d", (3, 2, 37, 35), (17, 2, 3, 3), padding=(2, 1))
conv("many images", "conv2d", (37, 2, 4, 4), (3, 2, 2, 2))
conv("strided", "conv2d", (2, 3, 23, 38), (20, 3, 7, 7), stride=2, padding=3)
conv("mosaic", "conv2d", (2, 3, 8, 42), (5, 3, 4, 14), stride=(4, 14), dtypes=EVERY)
conv("mosaic channels last", "conv2d", (2, 3, 4, 24), (5, 3, 2, 12), stride=(2, 12), layout="channels_last")
conv("pointwise", "conv2d", (2, 20, 17, 19), (35, 20, 1, 1))
conv("pointwise strided", "conv2d", (2, 20, 9, 37), (18, 20, 1, 1), stride=2)
conv("pointwise padded", "conv2d", (2, 3, 4, 5), (2, 3, 1, 1), padding=2)
conv("groups", "conv2d", (2, 6, 9, 7), (9, 2, 3, 2), groups=3, dilation=(2, 1), stride=(1, 2), dtypes=EVERY)
conv("depthwise", "conv2d", (2, 37, 19, 18), (37, 1, 3, 3), groups=37, padding=1, dtypes=EVERY)
conv("depthwise strided", "conv2d", (2, 5, 40, 67), (5, 1, 5, 3), groups=5, padding=2, stride=2)
conv("depthwise multiplier", "conv2d", (2, 35, 6, 7), (105, 1, 3, 3), groups=35)
conv("small groups", "conv2d", (2, 111, 6, 19), (74, 3, 3, 2), groups=37, stride=(2, 1), padding=1)
conv("same", "conv2d", (2, 2, 6, 7), (3, 2, 2, 4), padding="same", dilation=(3, 2))
conv("valid", "conv2d", (2, 6, 7), (3, 2, 2, 4), padding="valid")
conv("channels last", "conv2d", (2, 21, 6, 7), (19, 21, 3, 3), stride=2, padding=1, layout="channels_last")
conv("depthwise channels last", "conv2d", (2, 41, 6, 7), (41, 1, 3, 3), groups=41, layout="channels_last")
conv("empty batch", "conv2d", (0, 2, 5, 5), (3, 2, 3, 3))
conv("3x3 wide", "conv2d", (3, 35, 19, 21), (67, 35, 3, 3), padding=1, dtypes=(*WIDE, "bfloat16"))
conv("3x3 wide groups", "conv2d", (9, 66, 8, 7), (64, 33, 3, 3), groups=2, padding=(0, 3), layout="channels_last")

conv("", "conv3d", (2, 2, 5, 6, 7), (3, 2, 2, 3, 2), padding=1, stride=(2, 1, 2), dtypes=EVERY)
conv("many boxes", "conv3d", (1, 2, 9, 10, 11), (4, 1, 3, 3, 3), groups=2, padding="same")
conv("channels last", "conv3d", (2, 3, 4, 5, 6), (4, 3, 2, 2, 2), dilation=2, layout="channels_last_3d")

conv("", "conv_transpose1d", (2, 4, 9), (4, 3, 3), stride=2, padding=1, output_padding=1, groups=2, dtypes=EVERY)
conv("gaps", "conv_transpose1d", (3, 300), (3, 2, 2), stride=5, dilation=3, output_padding=4)
conv("", "conv_transpose2d", (2, 18, 9, 21), (18, 17, 4, 3), stride=2, padding=1)
conv("dilated", "conv_transpose2d", (2, 2, 4, 5), (2, 3, 3, 3), dilation=3, padding=4, output_padding=(2, 1))
conv("depthwise", "conv_transpose2d", (2, 35, 5, 6), (35, 1, 4, 4), groups=35, stride=2, padding=1)
conv("", "conv_transpose3d", (2, 2, 3, 4, 5), (2, 3, 2, 3, 2), stride=(2, 1, 3), padding=(0, 1, 1))


def backward(name, mask, transposed):
    def run(t, grad, x, weight):
        options = ([2], [1], [1], transposed, [0], 1, mask)
        found = t.ops.aten.convolution_backward(grad, x, weight, [3], *options)
        return [gradient for gradient, wanted in zip(found, mask, strict=True) if wanted]

    inputs = (T(2, 3, 9 if transposed else 3), T(2, 3, 5), T(3, 3, 3))
    case(f"convolution_backward {name}", run, *inputs, dtypes=WIDE, tolerance=10)


backward("of all", (True, True, True), transposed=False)
backward("transposed without the input", (False, True, True), transposed=True)
case(
    "conv_tbc",
    lambda t, x, w, b: t.conv_tbc(x.contiguous(), w.contiguous(), b, 1),
    T(7, 2, 3),
    T(3, 3, 4),
    T(4),
    dtypes=("float32", "float64"),
)
case(
    "conv_tbc_backward",
    lambda t, *tensors: t.ops.aten.conv_tbc_backward(*[each.contiguous() for each in tensors], 1),
    *(T(7, 2, 4), T(7, 2, 3), T(3, 3, 4), T(4)),
    dtypes=("float32", "float64"),
    grad=0,
)
