from functools import partial

from tests.operators.table import FLOATS, REALS, T, case

INF, NAN = float("inf"), float("nan")
WIDE = ("float32", "float64")


def pool(name, function, *arguments, shape, layout=None, **options):
    def run(t, x):
        result = getattr(t.nn.functional, function)(
            x.contiguous(memory_format=getattr(t, layout)) if layout else x, *arguments
        )
        return result

    case(f"{function} {name}".strip(), run, shape if isinstance(shape, T) else T(*shape, low=-9, high=9), **options)


channels_last = partial(pool, layout="channels_last")

pool("", "max_pool1d", 3, 2, 1, shape=(2, 3, 71))
pool("indices", "max_pool1d", 4, 1, 2, 3, True, True, shape=(3, 50))
pool("", "max_pool2d", 2, shape=(2, 3, 8, 8), dtypes=REALS)
pool("overlapping", "max_pool2d", 3, 2, 1, shape=(2, 2, 9, 69))
pool("indices", "max_pool2d", (3, 2), (1, 2), 1, (2, 3), True, True, shape=(2, 9, 67), dtypes=REALS)
pool("wide stride", "max_pool2d", 3, (2, 3), 1, 1, True, True, shape=(2, 2, 10, 20))
pool("empty batch", "max_pool2d", 2, shape=(0, 2, 4, 4))
pool(
    "special values",
    "max_pool2d",
    *(2, 1, 1, 1, False, True),
    shape=T(values=[[[-INF, -INF, 1.0, NAN, NAN], [-INF, -INF, 1.0, INF, 0.0]]]),
    grad=1,
    forward_mode=False,
)
channels_last("channels last", "max_pool2d", 3, 2, 1, 1, True, True, shape=(2, 19, 6, 7))
pool("", "max_pool3d", 2, shape=(2, 2, 4, 5, 6), dtypes=REALS)
pool("indices", "max_pool3d", (2, 3, 2), (2, 1, 1), 1, (1, 1, 2), True, True, shape=(2, 5, 4, 19))
pool("channels last", "max_pool3d", 2, 1, 1, 1, False, True, shape=(2, 5, 3, 4, 3), layout="channels_last_3d")

pool("", "avg_pool1d", 3, 2, 1, True, False, shape=(2, 3, 70), dtypes=(*FLOATS, "int64"))
pool("", "avg_pool2d", 2, shape=(2, 3, 8, 9), dtypes=(*FLOATS, "int64"))
pool("counts padding", "avg_pool2d", 3, 2, 1, True, shape=(2, 8, 68))
pool("skips padding", "avg_pool2d", (3, 4), 1, (1, 2), False, False, shape=(1, 2, 5, 35))
pool("divisor", "avg_pool2d", 3, 3, 1, True, True, 5, shape=(2, 2, 9, 11))
channels_last("channels last", "avg_pool2d", 3, 2, 1, True, False, shape=(2, 19, 6, 7))
pool("", "avg_pool3d", (2, 3, 3), (1, 2, 2), 1, True, shape=(2, 2, 4, 6, 36), dtypes=(*WIDE, "int64"))

pool("", "adaptive_avg_pool1d", 7, shape=(2, 3, 20))
pool("", "adaptive_avg_pool2d", (3, None), shape=(2, 3, 8, 5))
pool("larger", "adaptive_avg_pool2d", (7, 9), shape=(3, 4, 5))
pool("global", "adaptive_avg_pool2d", 1, shape=(2, 3, 7, 7))
channels_last("channels last", "adaptive_avg_pool2d", 3, shape=(2, 19, 6, 7))
pool("", "adaptive_avg_pool3d", (2, 3, 4), shape=(2, 2, 5, 5, 6))

pool("", "adaptive_max_pool1d", 7, True, shape=(2, 3, 50))
pool("", "adaptive_max_pool2d", (3, None), True, shape=(2, 3, 8, 5))
pool("large windows", "adaptive_max_pool2d", (1, 2), True, shape=(2, 9, 41))
channels_last("channels last", "adaptive_max_pool2d", (4, 9), True, shape=(2, 19, 6, 7))
pool("", "adaptive_max_pool3d", (2, 3, 4), True, shape=(2, 2, 5, 5, 6))
pool("", "lp_pool1d", 2, 3, 2, True, shape=(2, 3, 10), dtypes=WIDE)
pool("", "lp_pool2d", 1.5, (2, 3), shape=T(2, 3, 6, 7, low=0.1), dtypes=WIDE)
pool("infinity", "lp_pool3d", INF, 2, shape=(2, 4, 4, 5), dtypes=WIDE)


def fractional(rank, *shape, **options):
    def run(t, x, samples):
        return getattr(t.nn.functional, f"fractional_max_pool{rank}d_with_indices")(
            x, _random_samples=samples, **options
        )

    case(f"fractional_max_pool{rank}d", run, T(*shape), T(*shape[:2], rank, low=0, high=1, constant=True), dtypes=WIDE)


def unpool(rank, *shape, **options):
    def run(t, x):
        maxima = getattr(t.nn.functional, f"max_pool{rank}d")(x, 2, return_indices=True)
        return getattr(t.nn.functional, f"max_unpool{rank}d")(*maxima, 2, **options)

    case(f"max_unpool{rank}d", run, T(*shape))


fractional(2, 2, 3, 11, 13, kernel_size=(2, 3), output_ratio=(0.6, 0.4))
fractional(3, 2, 2, 7, 8, 9, kernel_size=2, output_size=(3, 1, 6))
unpool(1, 3, 9)
unpool(2, 2, 3, 5, 7, output_size=(5, 7))
unpool(3, 2, 2, 4, 2, 6)
