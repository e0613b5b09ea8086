from tests.operators.table import FLOATS, T, case

WIDE = ("float32", "float64")


def resize(name, shape, layout="contiguous_format", dtypes=("float32", "float64", "float16"), **options):
    def run(t, x):
        return t.nn.functional.interpolate(x.contiguous(memory_format=getattr(t, layout)), **options)

    high = 256 if dtypes == ("uint8",) else 2
    case(f"interpolate {name}", run, T(*shape, high=high), dtypes=dtypes, tolerance=2)


resize("nearest", (2, 3, 5, 7), scale_factor=(2, 3.5), dtypes=(*FLOATS, "uint8"))
resize("nearest signals", (2, 3, 9), size=4)
resize("nearest-exact volumes", (2, 5, 3, 4, 5), "channels_last_3d", size=(4, 3, 9), mode="nearest-exact")
resize("linear", (2, 3, 9), scale_factor=2.3, mode="linear")
resize("bilinear", (2, 3, 5, 17), size=(9, 20), mode="bilinear", align_corners=True)
resize("bilinear channels last", (2, 19, 5, 6), "channels_last", size=(9, 4), mode="bilinear")
resize("bicubic", (1, 2, 6, 7), scale_factor=1.7, mode="bicubic", recompute_scale_factor=True)
resize("trilinear", (1, 2, 3, 4, 5), size=(5, 4, 3), mode="trilinear")
resize("area", (2, 3, 9, 8), scale_factor=0.6, mode="area")
resize("antialiased", (2, 3, 19, 7), size=(4, 9), mode="bicubic", antialias=True, dtypes=WIDE)
resize("lanczos", (2, 3, 19, 7), size=(4, 9), mode="lanczos", antialias=True, dtypes=WIDE)
resize("bytes", (2, 3, 9, 8), size=(12, 19), mode="bicubic", dtypes=("uint8",))
resize(
    "antialiased bytes",
    (2, 3, 30, 40),
    "channels_last",
    size=(7, 9),
    mode="bilinear",
    antialias=True,
    dtypes=("uint8",),
)
resize("empty batch", (0, 3, 4, 4), size=8, mode="bilinear")
