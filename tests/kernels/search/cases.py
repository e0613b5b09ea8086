import math

from tests.operators.table import REALS, T, case, index

ORDERED = (*REALS, "bool")
EVERYTHING = {"return_inverse": True, "return_counts": True}
SPECIAL = [math.nan, 1.0, math.nan, 0.0, -0.0, 1.0, math.inf, -math.inf]


def searches(t, sequence, x):
    ordered, sorter = sequence.sort(stable=True)
    return [t.searchsorted(ordered, x), t.searchsorted(sequence, x, side="right", sorter=sorter, out_int32=True)]


def buckets(t, x, boundaries):
    ordered = boundaries.sort().values
    return [t.bucketize(each, ordered, right=right) for each in (x, 1, 0.5) for right in (False, True)]


def memberships(t, x, tests):
    pairs = [(x, tests), (x, tests[:1]), (x, tests[:0]), (x, 1), (1, tests)]
    return [t.isin(*pair, invert=invert) for pair in pairs for invert in (False, True)]


def distinct(t, x):
    return [x.unique(**EVERYTHING), x.unique(), x.unique_consecutive(**EVERYTHING)]


def distinct_slices(t, x):
    return [[x.unique(dim=dim, **EVERYTHING), x.unique_consecutive(dim=dim, **EVERYTHING)] for dim in (0, -1)]


case("searchsorted", searches, T(3, 37, low=-9, high=9), T(3, 21, low=-11, high=11), dtypes=REALS, grad=0)
case("searchsorted of special values", searches, T(values=SPECIAL[3:]), T(values=SPECIAL), grad=0)
case("searchsorted in nothing", searches, T(0), T(2, 3), grad=0)
case("searchsorted in another dtype", searches, index(9, 20), T(40, low=0, high=9), grad=0)
case("bucketize", buckets, T(4, 9), T(6), dtypes=REALS, grad=0)
case("isin", memberships, T(5, 9, low=0, high=30), T(20, low=0, high=30), dtypes=REALS[::-1], grad=0)
case("isin of special values", memberships, T(values=SPECIAL), T(values=SPECIAL[:4]), grad=0)
case("unique", distinct, T(4, 30), dtypes=ORDERED, grad=0, meta=False)
case("unique by counting", distinct, T(30, 40, low=-99, high=99), dtypes=("int64", "int8", "bool"), grad=0, meta=False)
case("unique of special values", distinct, T(values=SPECIAL), dtypes=("float32",), grad=0, meta=False)
case("unique of one number", distinct, T(), dtypes=("float32",), grad=0, meta=False)
case("unique of nothing", distinct, T(0, 3), dtypes=("float32",), grad=0, meta=False)
case("unique slices", distinct_slices, T(600, 2, 2), dtypes=("int64", "float32", "bool"), grad=0, meta=False)
