from tests.operators.table import ALL, INEXACT, T, case

case(
    "im2col",
    lambda t, x: t.nn.functional.unfold(x, (2, 3), (2, 1), (1, 2), (1, 2)),
    T(2, 3, 6, 7),
    dtypes=(*INEXACT, "bool"),
)
case(
    "col2im",
    lambda t, x: t.nn.functional.fold(x, (4, 20), 3, padding=1),
    T(18, 80),
    dtypes=(*INEXACT, "bool"),
    tolerance=2,
)
case("pixel_shuffle", lambda t, x: t.pixel_shuffle(x, 2), T(2, 8, 3, 4), dtypes=ALL)
case("pixel_unshuffle", lambda t, x: t.pixel_unshuffle(x, 3), T(2, 1, 2, 6, 3), dtypes=ALL)
case("channel_shuffle", lambda t, x: t.channel_shuffle(x, 2), T(2, 6, 5), dtypes=ALL)
case("native_channel_shuffle", lambda t, x: t.native_channel_shuffle(x, 3), T(2, 6, 2, 2), grad=0)
