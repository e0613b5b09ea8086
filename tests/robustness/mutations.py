"""Small changes that make a plausible call wrong, and values drawn from an argument's type alone."""

import math

import numpy as np

import jittensor
from jittensor.dispatch.conversions import INTEGER_TYPES
from tests.robustness.operands import LAYOUTS, Operand

# A loop of this length is a hang, and not merely slow.
ENDLESS = (2**40, 2**44 + 1, 2**52, 2**61, 2**62, 2**62 + 1, 2**63 - 1)
HUGE = (2**31 - 1, 2**31, 2**32 + 1, 2**40, *ENDLESS[-4:])
INTEGERS = (0, 0, 0, -1, -1, 1, 2, 3, -2, -5, 5, 7, 33, 70, *HUGE, -(2**31), -(2**62), -(2**63))
FLOATS = (0.0, -0.0, -1.0, 0.5, 1.0, 2.5, 1e-30, 1e10, -1e10, 1e19, 1e300, math.inf, -math.inf, math.nan, math.nan)
# Each dtype compiles kernels of its own, so there are few, and the usual ones come up most.
DTYPES = ("float32",) * 3 + ("int64",) * 4 + ("bool", "uint8", "int32", "float64", "complex64", "float8_e4m3fn")
WORDS = (
    *("", "?", "none", "sum", "mean", "prod", "amax", "max", "add", "left", "right", "floor", "L", "U", "ij", "same"),
    *("valid", "reflect", "circular", "replicate", "nearest", "ortho", "fro", "nuc", "complete", "r", "gels", "gelsd"),
    *("ii", "ij,jk->ik", "...i,i", "i->ii"),
)
OPTIONS = {
    "bool": (False, True),
    "str": WORDS,
    "ScalarType": (*[getattr(jittensor, name) for name in DTYPES], jittensor.quint8),
    "Layout": (jittensor.strided, jittensor.sparse_coo, jittensor.sparse_csr, jittensor.sparse_bsc, jittensor.jagged),
    "Device": ("cpu", "meta", "meta", "cuda:9"),
    "MemoryFormat": (jittensor.contiguous_format, jittensor.channels_last, jittensor.channels_last_3d),
    "Generator": (None,),
    "float": FLOATS,
    "Scalar": (*FLOATS, *INTEGERS, True, 1j, 2**64 - 1),
}


def drawn_tensor(draw):
    shape = tuple([draw.choice((0, 1, 2, 3, 4, 4, 4, 9)) for _ in range(draw.randrange(6))])
    return Operand(shape, draw.choice(DTYPES[:7]), np.array([1.0, 0.0, 2.0]))


def drawn(type, draw):
    if type.optional and draw.random() < 0.3:
        return None
    if type.element is not None:
        return tuple([drawn(type.element, draw) for _ in range(type.size or draw.randrange(4))])
    if type.base in ("Tensor", "Storage"):
        return drawn_tensor(draw)
    return draw.choice(INTEGERS if type.base in INTEGER_TYPES else OPTIONS[type.base])


def _with(items, position, *new):
    return (*items[:position], *new, *items[position + 1 :])


def _reshaped(x, shape):
    return x._replace(shape=tuple(shape), strides=None)


def _other_size(size, draw):
    return draw.choice((0, 0, 1, 1, size + 1, size + 1, max(size - 1, 0), 2 * size, 17, draw.choice((33, 64, 130))))


def _resized(x, draw):
    dim = draw.randrange(len(x.shape) or 1)
    return _reshaped(x, _with(x.shape, dim, _other_size(x.shape[dim] if x.shape else 1, draw)))


def _other_rank(x, draw):
    dim = draw.randrange(len(x.shape) + 1)
    added = (*x.shape[:dim], draw.choice((0, 1, 2)), *x.shape[dim:])
    return _reshaped(x, draw.choice((added, added, _with(x.shape, dim), x.shape[1:], x.shape[::-1], (), (0,))))


def _huge(x, draw):
    """Work on that many elements would never end, so such a tensor is empty or on the meta device."""
    shape = list(x.shape or (1,))
    shape[dim := draw.randrange(len(shape))] = draw.choice(ENDLESS)
    if len(shape) == 1:
        return x._replace(shape=tuple(shape), strides=(0,), device="meta")
    shape[draw.choice([each for each in range(len(shape)) if each != dim])] = 0
    return x._replace(shape=tuple(shape), strides=(1,) * len(shape))


def _restrided(x, draw):
    """Expanded, overlapping, transposed or with gaps. A dimension of one element may have any stride."""
    strides, step = [0] * len(x.shape), draw.choice((1, 1, 2))
    for dim in draw.sample(range(len(strides)), len(strides)):
        strides[dim], step = step, step * max(x.shape[dim], 1)
    for dim, size in enumerate(x.shape):
        if draw.random() < 0.35:
            strides[dim] = draw.choice((0, 0, 1, *HUGE[-4:] * (size < 2)))
    return x._replace(strides=tuple(strides))


def _other_values(x, draw):
    is_integer = "int" in x.dtype
    values = x.values.real.astype(np.int64 if is_integer else np.float64)
    near = (int(values.max()) % 2**62 + 1, *[size % 2**62 for size in x.shape]) if is_integer else ()
    value = draw.choice((*INTEGERS, *near, *near, -1, -1) if is_integer else FLOATS)
    if draw.random() < 0.1:
        return x._replace(values=values[::-1])
    values[draw.choice((0, -1, draw.randrange(values.size), slice(None)))] = value
    return x._replace(values=values)


def changed_tensor(x, draw):
    is_index = "int" in x.dtype
    changes = {
        _resized: 6,
        _other_rank: 4,
        _huge: 1.5,
        _restrided: 4,
        _other_values: 10 if is_index else 2,
        lambda x, draw: x._replace(dtype=draw.choice(DTYPES)): 1.5,
        lambda x, draw: x._replace(device=draw.choice(("meta",) * 5 + ("cuda",))): 1,
        lambda x, draw: x._replace(layout=draw.choice(LAYOUTS)): 1.5,
    }
    return draw.choices(list(changes), list(changes.values()))[0](x, draw)


def changed(type, value, draw):
    if value is None or draw.random() < 0.05:
        return drawn(type, draw)
    if isinstance(value, Operand):
        return changed_tensor(value, draw)
    if type.element is not None:
        if not value:
            return (drawn(type.element, draw),)
        at = draw.randrange(len(value))
        if draw.random() < 0.25:
            return draw.choice(((), _with(value, at), (*value, value[at]), value[:1], value[::-1]))
        item = changed(type.element, value[at], draw)
        return (item,) * len(value) if draw.random() < 0.2 else _with(value, at, item)
    if type.base in INTEGER_TYPES and draw.random() < 0.35:
        return max(-(2**63), min(value + draw.choice((-1, 1)), 2**63 - 1))
    return not value if type.base == "bool" else drawn(type, draw)


def map_operands(function, value):
    if isinstance(value, Operand):
        return function(value)
    return tuple([map_operands(function, item) for item in value]) if isinstance(value, tuple | list) else value


def _changed_together(arguments, draw):
    """One change to every tensor, which keeps them fitting one another, so that the call gets further."""
    sizes = []
    map_operands(lambda x: sizes.extend(x.shape), arguments)
    old, other = draw.choice(sizes or [1]), draw.choice(sizes or [1])
    new, layout = _other_size(old, draw), draw.choice(LAYOUTS)
    sizes_to = draw.choice(({old: new}, {old: new}, {old: 0}, {old: draw.choice(ENDLESS), other: 0}))

    def resized(x):
        return _reshaped(x, [sizes_to.get(size, size) for size in x.shape])

    changes = {
        resized: 10,
        lambda x: _restrided(x, draw): 3,
        lambda x: x._replace(is_shared=True): 2,
        lambda x: _reshaped(x, x.shape[1:]): 1,
        lambda x: _reshaped(x, ()): 0.5,
        lambda x: resized(x)._replace(device="meta"): 1,
        lambda x: x._replace(layout=layout) if "float" in x.dtype else x: 1,
    }
    return map_operands(draw.choices(list(changes), list(changes.values()))[0], arguments)


def _huge_together(schema, arguments, draw):
    """A huge stride makes up for a huge padding, so that the sizes are small again while their terms overflow."""
    huge = draw.choice(HUGE)

    def enlarged(value):
        if value is None:
            return None
        if isinstance(value, tuple):
            return tuple([enlarged(item) if draw.random() < 0.8 else item for item in value])
        return draw.choice((huge, huge, huge // 2, -huge // 2)) if draw.random() < 0.3 else huge

    return tuple(
        [
            enlarged(value)
            if each.type.base in INTEGER_TYPES and "dim" not in each.name and draw.random() < 0.5
            else value
            for each, value in zip(schema.arguments, arguments, strict=True)
        ]
    )


def mutated(schema, arguments, draw):
    """Mostly one change, and sometimes two or three."""
    weights = [1 if each.type.base in ("Tensor", *INTEGER_TYPES) else 0.4 for each in schema.arguments]
    for _ in range(draw.choice((1, 1, 1, 2, 2, 3)) if arguments else 0):
        if draw.random() < 0.25:
            arguments = _changed_together(arguments, draw)
        elif sum([each.type.base in INTEGER_TYPES for each in schema.arguments]) > 1 and draw.random() < 0.15:
            arguments = _huge_together(schema, arguments, draw)
        else:
            (at,) = draw.choices(range(len(arguments)), weights)
            arguments = _with(arguments, at, changed(schema.arguments[at].type, arguments[at], draw))
    return arguments
