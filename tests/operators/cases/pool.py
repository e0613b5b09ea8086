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
