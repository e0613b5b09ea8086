from tests.operators.table import ALL, NUMBERS, T, case


def padded(mode, *paddings):
    return lambda t, x: [t.nn.functional.pad(x, padding, mode) for padding in paddings]


for mode in ("reflect", "replicate", "circular"):
    dtypes = ALL if mode == "circular" else NUMBERS
    case(f"pad {mode} 1d", padded(mode, (3, 2), (0, 0), (-1, 2), (1, -2), (-1, -1)), T(2, 3, 4), dtypes=dtypes)
    case(f"pad {mode} 2d", padded(mode, (1, 2, 2, 2), (2, -1, -1, 1)), T(2, 3, 4), dtypes=dtypes, tolerance=4)
    case(f"pad {mode} 3d", padded(mode, (1, 2, 0, 1, 1, -1)), T(2, 2, 3, 4, 5), tolerance=4)
    case(f"pad {mode} large", padded(mode, (3, 2, 1, 0), (-2, 5, 4, -3), (-1, -2, 19, 19)), T(2, 5, 20, 33), grad=1)
    case(f"pad {mode} of no batch", padded(mode, (1, 2)), T(0, 3, 4), dtypes=("float32", "float64"))
    case(
        f"convolution with {mode} padding",
        lambda t, x, w, mode=mode: t.nn.Conv2d(2, 3, 3, padding=(1, 2), padding_mode=mode)._conv_forward(x, w, None),
        T(2, 2, 5, 6),
        T(3, 2, 3, 3),
        dtypes=("float32", "float64"),
        grad=1,
        tolerance=10,
    )
for mode in ("reflect", "replicate"):
    case(f"pad {mode} long rows", padded(mode, (3, 2)), T(2, 4100), grad=1)
    case(f"pad {mode} short rows", padded(mode, (5, 5), (0, 7), (-3, 2)), T(20, 30, 12), grad=1, tolerance=4)
    case(f"pad {mode} past a crop", padded(mode, (-5, 3), (3, -5), (-4, 2), (2, -3)), T(3, 4))
case("pad replicate wide", padded("replicate", (7, 9, 5, 0)), T(2, 1, 2), tolerance=10)
