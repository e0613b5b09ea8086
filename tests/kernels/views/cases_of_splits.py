from functools import partial

from tests.operators.table import ALL, COMPLEXES, REALS, T, case

view = partial(case, dtypes=ALL)

view(
    "tensor_split",
    lambda t, x: (x.tensor_split(3, 1), x.tensor_split([1, 4], -1), x.tensor_split([5, -4, 9], 1)),
    T(2, 7),
)
view("tensor_split by a tensor", lambda t, x: [x.tensor_split(t.tensor(cuts)) for cuts in (2, [1, 3])], T(5))
view(
    "hsplit, vsplit and dsplit", lambda t, x: (x.hsplit(2), x[0, 0].hsplit([1]), x.vsplit([1]), x.dsplit(3)), T(2, 4, 3)
)
view("slice_inverse", lambda t, x: x[1:].slice_inverse(x, 0, 1), T(3, 2), grad=0)
view(
    "copies of views",
    lambda t, x: (
        (t.alias_copy(x), t.detach_copy(x.detach()), t.diagonal_copy(x, 1), t.expand_copy(x, (2, -1, -1)), t.t_copy(x)),
        (x.narrow_copy(1, 1, 2), t.permute_copy(x, (1, 0)), t.select_copy(x, 1, 2), t.slice_copy(x, 1, 1, None, 2)),
        (t.squeeze_copy(x[:1]), t.squeeze_copy(x[:1], 0), t.squeeze_copy(x[:1], (0, 1)), t.transpose_copy(x, 0, 1)),
        (t.unfold_copy(x, 1, 2, 1), t.unsqueeze_copy(x, 1), t.as_strided_copy(x.contiguous(), (2, 2), (1, 2), 1)),
        (t.split_copy(x, 3, 1), t.split_with_sizes_copy(x, (1, 2)), t.unbind_copy(x)),
    ),
    T(3, 4),
    dtypes=REALS,
)
case(
    "copies of complex views",
    lambda t, x: t.view_as_complex_copy(t.view_as_real_copy(x.resolve_conj())),
    T(3),
    dtypes=COMPLEXES,
    grad=0,
)
case("view_copy dtype", lambda t, x: t.view_copy(x.contiguous(), t.int16), T(3, 4), dtypes=["float32"], grad=0)
