from tests.operators.table import T, case

# In halves, PyTorch's CPU kernels round the coordinates: tests/kernels/grid/test_cpu.py has those.
WIDE = ("float32", "float64")


def sample(name, shape, points, *options):
    grid = T(shape[0], *points, len(points))
    case(
        f"grid_sample {name}", lambda t, x, g: t.nn.functional.grid_sample(x, g, *options), T(*shape), grid, dtypes=WIDE
    )


sample("zeros", (2, 3, 5, 6), (4, 7), "bilinear", "zeros", False)
sample("border", (2, 3, 15, 16), (2, 3), "bilinear", "border", True)
sample("nearest", (2, 3, 5, 6), (4, 8), "nearest", "reflection", False)
sample("bicubic", (2, 3, 5, 6), (4, 7), "bicubic", "reflection", True)
sample("volumes", (2, 2, 3, 4, 5), (2, 3, 4), "bilinear", "reflection", False)
case("affine_grid", lambda t, x: t.nn.functional.affine_grid(x, (2, 3, 4, 5), False), T(2, 2, 3), dtypes=WIDE)
case("affine_grid volumes", lambda t, x: t.nn.functional.affine_grid(x, (2, 1, 3, 1, 4), True), T(2, 3, 4), dtypes=WIDE)
case(
    "affine_grid_generator_backward",
    lambda t, x: t.ops.aten.affine_grid_generator_backward(x, (2, 1, 3, 4), False),
    T(2, 3, 4, 2),
    dtypes=WIDE,
)
