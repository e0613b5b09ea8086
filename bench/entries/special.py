from bench.entries import MATRIX, POSITIVE, T, entry

CHANCE = T(1000, 1000, low=0.001, high=0.999)
# PyTorch takes these one element at a time.
FEW = T(300, 300, low=0.1, high=20)
SHAPES = T(300, 300, low=1.1, high=20, constant=True)

entry("erfc sinc i0 special.i0e special.i1 special.i1e special.erfcx special.ndtr special.log_ndtr", MATRIX)
entry("lgamma digamma special.entr", POSITIVE)
entry("erfinv logit special.ndtri", CHANCE)
entry("special.xlog1py", MATRIX, POSITIVE)
entry("igamma igammac special.zeta", SHAPES, FEW)
entry("special.airy_ai", T(300, 300, low=-10, high=10))
entry("special.bessel_j0 special.bessel_j1 special.bessel_y0 special.bessel_y1 special.spherical_bessel_j0", FEW)
for kind in ("i0", "i1", "k0", "k1"):
    entry(f"special.modified_bessel_{kind}", FEW)
entry("special.scaled_modified_bessel_k0 special.scaled_modified_bessel_k1", FEW)
for n in range(5):
    entry(f"polygamma.polygamma_n_{n}", n, FEW)
entry("special.polygamma.special_polygamma_n_0", 0, FEW)
for p in (1, 3, 5):
    entry(f"mvlgamma.mvlgamma_p_{p}", T(300, 300, low=3, high=20), p)
for name in (
    *[f"{prefix}chebyshev_polynomial_{kind}" for prefix in ("", "shifted_") for kind in "tuvw"],
    *("hermite_polynomial_h", "hermite_polynomial_he", "laguerre_polynomial_l", "legendre_polynomial_p"),
):
    entry(f"special.{name}", T(20_000, 1, low=0, high=1), T(16, low=0, high=12, constant=True))
