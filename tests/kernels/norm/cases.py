from tests.operators.table import COMPLEXES, T, case

HALVES = ("bfloat16", "float16")

# Rows on both sides of a span and past a block of a sum; several blocks of rows, the last one partial.
for shape, rank in [
    ((5,), 1),
    ((3, 2), 1),
    ((4, 32), 1),
    ((2, 3, 5, 7), 2),
    ((9, 4133), 1),
    ((601, 70), 1),
    ((0, 4), 1),
]:
    last = shape[-rank:]
    case(
        f"layer_norm {shape}",
        lambda t, x, w, b: t.nn.functional.layer_norm(x, w.shape, w, b),
        *(T(*shape), T(*last), T(*last)),
        tolerance=2,
    )
    case(f"rms_norm {shape}", lambda t, x, w: t.nn.functional.rms_norm(x, w.shape, w), T(*shape), T(*last))

case("layer_norm plain", lambda t, x: t.layer_norm(x, (37,), eps=0.5), T(3, 37))
case("layer_norm bias alone", lambda t, x, b: t.layer_norm(x, (37,), None, b), T(3, 37), T(37), grad=1)
case("layer_norm frozen input", lambda t, x, w: t.layer_norm(x, (37,), w), T(3, 37, constant=True), T(37))
case("layer_norm of nothing", lambda t, x: t.native_layer_norm(x, (0,), None, None, 1e-5), T(3, 0), grad=0)
case("native_layer_norm", lambda t, x, w: t.native_layer_norm(x, (3, 7), w, None, 1e-3), T(2, 3, 7), T(3, 7))
case(
    "native_layer_norm float32 weight",
    lambda t, x, w: t.native_layer_norm(x, (37,), w, w, 1e-5),
    *(T(3, 37), T(37, dtype="float32")),
    dtypes=HALVES,
)
case("rms_norm plain", lambda t, x: t.rms_norm(x, (37,), eps=0.5), T(3, 37))
case("rms_norm of zeros", lambda t, x: t.rms_norm(x * 1e-4, (37,)), T(3, 37))
case("rms_norm wider weight", lambda t, x, w: t.rms_norm(x, (37,), w), T(3, 37), T(37, dtype="float64"))
case("rms_norm complex", lambda t, x, w: t.rms_norm(x, (7,), w), T(3, 7), T(7), dtypes=COMPLEXES)


def statistics(channels, **options):
    return T(channels, constant=True, **options), T(channels, low=0.5, constant=True, **options)


# Planes of one element, within a span and past a block of a sum; several blocks of rows; several strips of channels.
for shape in [(4, 3), (261, 35), (5, 3, 2), (35, 3, 8, 8), (3, 2, 67, 67), (2, 3, 2, 3, 5), (0, 3, 4)]:
    for training in (True, False):
        case(
            f"batch_norm {shape} {'training' if training else 'evaluation'}",
            lambda t, x, w, b, mean, var, training=training: t.nn.functional.batch_norm(
                x, mean, var, w, b, training, 0.3
            ),
            *(T(*shape), T(shape[1]), T(shape[1]), *statistics(shape[1])),
            tolerance=3,
        )


def channels_last(t, x, w):
    result = t.nn.functional.batch_norm(x.contiguous(memory_format=t.channels_last), None, None, w, None, True)
    return result, result.stride()


case("batch_norm channels last", channels_last, T(5, 35, 6, 7), T(35), tolerance=3)
case("batch_norm plain", lambda t, x: t.nn.functional.batch_norm(x, None, None, training=True), T(4, 3, 5))
case(
    "batch_norm frozen input",
    lambda t, x, w, b: t.nn.functional.batch_norm(x, None, None, w, b, True),
    *(T(4, 3, 5, constant=True), T(3), T(3)),
)
case(
    "batch_norm frozen parameters",
    lambda t, x, mean, var: t.nn.functional.batch_norm(x, mean, var),
    *(T(4, 3, 5), *statistics(3)),
)
case(
    "native_batch_norm float32 statistics",
    lambda t, x, mean, var: t.native_batch_norm(x, None, None, mean, var, True, 0.1, 1e-5),
    *(T(4, 3, 37), *statistics(3, dtype="float32")),
    dtypes=HALVES,
)


def with_strides(function, last):
    def laid_out(t, x, *others):
        result = function(t, x.contiguous(memory_format=t.channels_last) if last else x.contiguous(), *others)
        return result, result.stride()

    return laid_out


def group_norm(groups):
    return lambda t, x, *affine: t.nn.functional.group_norm(x, groups, *affine)


# Planes of one element, within a span and past one; few groups of large planes; no samples.
for shape, groups in [((3, 6), 2), ((2, 6, 5), 3), ((5, 8, 7, 9), 4), ((2, 4, 2500), 2), ((0, 4, 3), 2)]:
    inputs = T(*shape), T(shape[1]), T(shape[1])
    case(f"group_norm {shape}", group_norm(groups), *inputs, tolerance=3, forward_mode=0 not in shape)
case("group_norm channels last", with_strides(group_norm(5), True), T(2, 35, 12, 13), T(35), T(35), tolerance=3)
case("group_norm plain", group_norm(2), T(3, 4, 5))
case("group_norm frozen input", group_norm(2), T(3, 4, 5, constant=True), T(4), T(4))
# PyTorch's operator refuses a strided input, and misreads a strided weight.
case(
    "native_group_norm",
    lambda t, x, w: t.native_group_norm(x.contiguous(), w.contiguous(), None, 2, 6, 5, 3, 0.1),
    T(2, 6, 5),
    T(6),
)
case(
    "native_group_norm float32 weight",
    lambda t, x, w: t.native_group_norm(x.contiguous(), *[w.contiguous()] * 2, 2, 6, 5, 3, 1e-5),
    *(T(2, 6, 5), T(6, dtype="float32")),
    dtypes=HALVES,
)
for own in (True, False):
    case(
        f"instance_norm {'training' if own else 'evaluation'}",
        lambda t, x, w, b, mean, var, own=own: t.nn.functional.instance_norm(x, mean, var, w, b, own, 0.3),
        *(T(4, 3, 5, 2), T(3), T(3), *statistics(3)),
        tolerance=3,
    )
case("rms_norm channels last", with_strides(lambda t, x, w: t.rms_norm(x, (5,), w), True), T(2, 3, 4, 5), T(5))
for size in (2, 5):
    case(
        f"local_response_norm {size}",
        lambda t, x, size=size: t.nn.functional.local_response_norm(x, size, 0.3, 0.6, 1.5),
        T(2, 4, 3, 5),
        dtypes=("float32", "float64"),
    )
for name, options in {
    "_native_batch_norm_legit": (True, 0.3, 1e-5),
    "_native_batch_norm_legit_functional": (True, 0.3, 1e-5),
    "_native_batch_norm_legit_no_training": (0.3, 1e-5),
    "_batch_norm_with_update": (0.3, 1e-5),
    "_batch_norm_no_update": (0.3, 1e-5),
}.items():
    case(
        name,
        lambda t, *operands, name=name, options=options: getattr(t.ops.aten, name)(*operands, *options),
        *(T(4, 3, 5), T(3), T(3), *statistics(3)),
        grad=int("no_" not in name),
        meta="no_" not in name,
        tolerance=3,
    )
case(
    "_native_batch_norm_legit no_stats", lambda t, x: t._native_batch_norm_legit(x, None, None, True, 0.1, 0.1), T(4, 3)
)
case(
    "batch_norm_update_stats",
    lambda t, *operands: t.batch_norm_update_stats(*operands, 0.3),
    T(4, 3, 5),
    *statistics(3),
    grad=0,
)
