"""Calls that are likely to be right: those that the operator table makes, and guesses from an operator's schema."""

import collections
import contextlib
import itertools
import random

import numpy as np

import jittensor
from jittensor.cli import samples
from jittensor.core.ragged import RaggedSize
from jittensor.dispatch.modes import Mode
from jittensor.dispatch.planning import leaves
from tests.robustness.examples import EXAMPLES
from tests.robustness.mutations import drawn, map_operands
from tests.robustness.operands import Operand, operand_of

_KEPT_CALLS = 24
_EMPTY = Operand((0,), "float32", np.ones(1))
_CLASSES = {"int": int, "SymInt": int, "bool": bool, "str": str, "float": float, "Scalar": int | float}
_CLASSES |= {"Layout": jittensor.layout, "ScalarType": jittensor.dtype}
_OUT_DTYPES = {"indices": "int64", "pivots": "int32", "info": "int32"}
_OTHER_DTYPES = ("int64", "bool", "complex64")
_LAYOUTS_OF_FAMILY = {
    "sparse": ("sparse_coo", "sparse_csr", "sparse_csc", "uncoalesced"),
    "nested": ("jagged",),
    "quantized": ("quantized", "by_channel"),
}


def _as_data(value):
    if isinstance(value, list | tuple):
        return tuple(map(_as_data, value))
    if isinstance(value, RaggedSize | jittensor.UntypedStorage):
        raise LookupError
    if isinstance(value, jittensor.Tensor) and (value := operand_of(value)) is None:
        raise LookupError
    return None if isinstance(value, jittensor.Generator) else value


class _Collector(Mode):
    def __init__(self):
        self.calls = collections.defaultdict(dict)

    def takes_whole(self, operator):
        return True

    def handle(self, operator, arguments):
        kept = self.calls[operator.name]
        if len(kept) < _KEPT_CALLS and "::" not in operator.name:
            with contextlib.suppress(LookupError):
                data = _as_data(arguments)
                kept.setdefault(repr(map_operands(lambda x: (x.shape, x.layout), data)), data)
        if not operator.is_implicit:
            return operator.call(*arguments)
        with self:
            return operator.below_tape(*arguments)


def calls_in_table(cases):
    """For each operator, the arguments that it gets in these cases, forward and backward."""
    collector = _Collector()
    for case in cases:
        rng, dtype, inputs = np.random.default_rng(case.seed), case.dtypes[0], []
        for each in case.inputs:
            x = jittensor.from_numpy(each.draw(rng, dtype).copy()).to(getattr(jittensor, each.dtype or dtype))
            inputs.append(x.requires_grad_(bool(case.grad) and not each.constant and x.is_floating_point()))
        with collector:
            differentiate(case.function(jittensor, *inputs))
    return {name: list(kept.values()) for name, kept in collector.calls.items() if kept}


def differentiate(results):
    for result in leaves(results)[:3]:
        if isinstance(result, jittensor.Tensor) and result.requires_grad:
            result.backward(jittensor.ones_like(result), retain_graph=True)


def _from_sample(recipe):
    if isinstance(recipe, samples._Cube):
        values = [0.75, 0.5, 0.5, 0.5, 0.5] if recipe.dtype.is_floating_point else [1]
        return Operand((4,) * recipe.rank, recipe.dtype.name, np.array(values))
    if isinstance(recipe, list):
        return tuple(map(_from_sample, recipe))
    return 4 if recipe is samples._EXTENT else "cpu" if recipe is samples._DEVICE else recipe


def _fits(type, value):
    item = next(iter(value), None) if type.is_list and value.__class__ is tuple else value
    if value is None or type.is_list != (value.__class__ is tuple):
        return value is None and type.optional
    if item is None or type.base == "Tensor":
        return item is None or isinstance(item, Operand)
    return isinstance(item, _CLASSES.get(type.base, ()))


def guesses(operator, relatives):
    """Arguments without end. `relatives` are calls of operators like this one, as dictionaries by argument name."""
    draw, declared = random.Random(operator.name), operator.schema.arguments
    recipes = samples._recipes(operator, jittensor.float32)
    layouts = ("strided", *_LAYOUTS_OF_FAMILY.get(operator.entry.family.partition("_")[0], ()))
    names = {each.name for each in declared}
    by_fit = sorted(EXAMPLES.get(operator.entry.family, ()), key=lambda each: -len(names & each.keys()))
    examples = itertools.cycle(by_fit)
    for trial in itertools.count():
        recipe = next(recipes, None)
        values = list(_from_sample(recipe[0])) if recipe else [drawn(each.type, draw) for each in declared]
        relative = draw.choice(relatives) if relatives and draw.random() < 0.7 else {}
        relative = next(examples) if by_fit and trial % 2 == 0 else relative
        dtype = draw.choice(("float32",) * 5 + ("int64",))
        for at, each in enumerate(declared):
            if each.name in relative and _fits(each.type, relative[each.name]):
                values[at] = relative[each.name]
            elif operator.schema.is_out and each.is_write and not each.type.is_list:
                hinted = [of for word, of in _OUT_DTYPES.items() if word in each.name]
                values[at] = _EMPTY._replace(dtype=draw.choice(hinted or ("float32",) * 6 + _OTHER_DTYPES))
            elif isinstance(values[at], Operand) and values[at].dtype == "float32":
                values[at] = values[at]._replace(dtype=dtype, layout=draw.choice(layouts))
        yield tuple(values)
