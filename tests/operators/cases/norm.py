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
