import math

from tests.operators.table import COMPLEXES, FLOATS, T, case, index

SINGLE_AND_DOUBLE = ("float32", "float64")
WIDE = (*SINGLE_AND_DOUBLE, *COMPLEXES)
COUNTING = {"dtypes": SINGLE_AND_DOUBLE, "grad": 0, "meta": False}
EDGES = T(values=[-1.5, -1.0, 0.0, 0.1, 1.5])
ON_EDGES = T(values=[-1.5, -1.0, 0.0, 0.1, 1.5, 2.0, math.nan, math.inf, -math.inf])
COORDINATES = T(values=[0.0, 0.5, 2.0, 2.25, 3.0, 5.0])


def histograms(t, x, weight, edges):
    return [x.histogram(7), x.histogram(5, range=(-1, 1), weight=weight), x.histogram(edges, density=True)]


def grids(t, x, weight, edges):
    return [t.histogramdd(x, bins, weight=weight, density=True) for bins in (3, [2, 5], [edges, edges[1:]])]


def covariances(t, x, counts, weights):
    return [x.cov(), x.cov(correction=0, fweights=counts + 1), x.cov(fweights=counts + 1, aweights=weights), x[0].cov()]


def gradients(t, x, coordinates):
    options = [{}, {"spacing": 0.3, "dim": 0}, {"spacing": [2, 3]}, {"spacing": [coordinates], "dim": [1]}]
    return [t.gradient(x, edge_order=order, **each) for each in options for order in (1, 2)]


def integrals(t, y, x):
    functions = (t.trapezoid, t.trapz, t.cumulative_trapezoid)
    return [[f(y), f(y, dx=0.3, dim=0), f(y, x), f(y, x.expand(y.shape), dim=0), f(y[:1], dim=0)] for f in functions]


case("bincount", lambda t, x, w: [x.bincount(), x.bincount(w, 30)], index(9, 500), T(500), tolerance=9, **COUNTING)
case("histc", lambda t, x: [x.histc(7), x.histc(4, -1, 1), x[:1, :1].histc(3), x[:0].histc(2)], T(9, 70), **COUNTING)
case("histogram", histograms, T(9, 70), T(9, 70), EDGES, tolerance=9, **COUNTING)
case(
    "histogram on its edges",
    lambda t, x, edges: [x.histogram(edges), x.histc(6, -1.5, 1.5)],
    ON_EDGES,
    EDGES,
    **COUNTING,
)
case("histogramdd", grids, T(3, 70, 2), T(3, 70, low=0), EDGES, tolerance=9, **COUNTING)
case("cov", covariances, T(3, 20), index(4, 20), T(20, low=0.1, dtype="float64"), dtypes=WIDE, tolerance=4)
case("cov by its weights", lambda t, x, w: x.cov(aweights=w), T(3, 9), T(9, low=0.1), dtypes=SINGLE_AND_DOUBLE)
case("corrcoef", lambda t, x: [x.corrcoef().triu(1), x[0].corrcoef()], T(3, 20), dtypes=WIDE, tolerance=4)
case("diff", lambda t, x: [x.diff(), x.diff(2, 0, x[:1], x), x.diff(9)], T(4, 5), dtypes=(*FLOATS, "int64", "bool"))
case("gradient", gradients, T(4, 6), COORDINATES, dtypes=SINGLE_AND_DOUBLE, tolerance=9)
case("trapezoid", integrals, T(4, 6), COORDINATES, dtypes=(*WIDE, "int64"), tolerance=4)
