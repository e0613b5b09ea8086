from tests.operators.table import FLOATS, T, case

GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}
# More than one register of units, and not a whole number of them.
SIZE = 19


def small(*shape):
    return T(*shape, low=-0.4, high=0.4)


def weights(name, features, size, width=None):
    gates = GATES[name] * size
    return [small(gates, features), small(gates, width or size), small(gates), small(gates)]


def layers(name, *options, sizes=None):
    def run(t, x, *tensors):
        hx, params = (tensors[:2], tensors[2:]) if name == "lstm" else (tensors[0], tensors[1:])
        packing = [t.tensor(sizes)] if sizes else []
        return getattr(t, name)(x, *packing, hx, params, *options)

    return run


for name in GATES:
    states = 2 if name == "lstm" else 1
    one_layer = layers(name, True, 1, 0.0, False, False, False)
    case(name, one_layer, T(4, 3, 2), *[T(1, 3, SIZE)] * states, *weights(name, 2, SIZE), tolerance=8)

case(
    "lstm packed projected bidirectional",
    layers("lstm", True, 1, 0.0, False, True, sizes=[3, 2, 2]),
    *[T(7, 2), T(2, 3, 2), T(2, 3, 5), *[*weights("lstm", 2, 5, 2), small(2, 5)] * 2],
    tolerance=8,
)
case(
    "gru_cell",
    lambda t, *tensors: t.gru_cell(*tensors),
    *[T(3, 2), T(3, SIZE), *weights("gru", 2, SIZE)[:2]],
    dtypes=(*FLOATS, "complex128"),
    tolerance=8,
)
case("_pack_padded_sequence", lambda t, x: t._pack_padded_sequence(x, t.tensor([3, 1]), True), T(2, 4, 3), meta=False)
case(
    "_pad_packed_sequence",
    lambda t, x: t._pad_packed_sequence(x, t.tensor([2, 1, 1]), True, 1.5, 4),
    T(4, 3),
    meta=False,
)
