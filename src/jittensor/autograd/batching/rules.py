"""How a call on batched tensors is computed: by its operator's batching rule, or else sample by sample.

A rule takes a `Batch` and the call's arguments, which have a sample's shapes. It returns the results with the batch
in front, or `NotImplemented` for a case that it leaves to the loop. Unless it is `unchecked`, the call has passed the
operator's own checks on a sample's specs, and its results are reshaped to a sample's shapes afterwards.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from jittensor.autograd.wrappers import follow, is_view, map_operands, map_tensors, rebinds, tensors_of, with_written
from jittensor.core import devices, dtypes
from jittensor.core.spec import Spec
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor, allocate
from jittensor.dispatch import aten
from jittensor.dispatch.errors import USER_ERRORS
from jittensor.dispatch.forms import inplace_by, other_forms
from jittensor.dispatch.modes import Transform
from jittensor.dispatch.operators import Operator
from jittensor.dispatch.planning import leaves, map_leaves

if TYPE_CHECKING:
    from jittensor.autograd.batching.level import BatchLevel

_F = TypeVar("_F", bound=Callable[..., Any])


class Rule(NamedTuple):
    function: Callable[..., Any]
    unchecked: bool = False
    # It is written for one sample, with operators that are batched in their turn.
    per_sample: bool = False
    # It serves the in-place form too, by calling whichever form was called.
    writes: bool = False


_by_name: dict[str, Rule] = {}
# For operators that no rule names: each gives a rule from a declaration, or None.
derivers: list[Callable[[Operator], Rule | None]] = []
# Each is told of every operator that is computed sample by sample.
loop_observers: list[Callable[[Operator], None]] = []


def rule(names: str, **traits: bool) -> Callable[[_F], _F]:
    def register(function: _F) -> _F:
        _by_name.update(dict.fromkeys(names.split(), Rule(function, **traits)))
        return function

    return register


def _own_rule(operator: Operator) -> Rule | None:
    return _by_name.get(operator.name) or next(filter(None, [derive(operator) for derive in derivers]), None)


def _by_copy(kernel: Callable[..., Any], b: Batch, *arguments: Any) -> Any:
    return kernel(*arguments)


@cache
def rule_of(operator: Operator) -> Rule | None:
    if not operator.schema.is_inplace or operator.name in _by_name:
        return _own_rule(operator)
    for form in other_forms(operator):
        if not form.schema.is_inplace and (found := _own_rule(form)):
            return found if found.writes else Rule(partial(_by_copy, inplace_by(form)), True, per_sample=True)
    return _own_rule(operator)


@lru_cache(maxsize=4096)
def _sample_results(operator: Operator, key: tuple[Any, ...]) -> Any:
    """The specs of a sample's results. `NotImplemented` if it is refused: the loop then gives the proper error."""

    def on_meta(spec: Spec) -> Tensor:
        return allocate(Spec.of(spec.shape, spec.dtype, devices.META, spec.strides))

    arguments = [map_leaves(on_meta, x) if at in operator.tensor_positions else x for at, x in enumerate(key)]
    modes, thread.modes = thread.modes, []
    try:
        return map_tensors(lambda result: result._spec, operator.below_tape(*arguments))
    except USER_ERRORS:
        return NotImplemented
    finally:
        thread.modes = modes


def may_be_cast() -> bool:
    """Whether a mode further out, as autocast is, may still change the operands' dtypes."""
    return not all(isinstance(mode, Transform) for mode in thread.modes)


def _as_float32(tensor: Tensor) -> Spec:
    return tensor._spec.like(dtypes.float32) if tensor.is_floating_point() else tensor._spec


class Batch:
    """One call. `given` are the caller's own tensors, where `arguments` has wrappers for those that were widened."""

    def __init__(
        self, level: BatchLevel, operator: Operator, arguments: tuple[Any, ...], given: tuple[Any, ...]
    ) -> None:
        self.level, self.size, self.operator = level, level.size, operator
        self.arguments, self.given = arguments, given

    def has(self, *tensors: Tensor | None) -> bool:
        """Whether any of them is batched."""
        return self.level in [each._level for each in tensors if each is not None]

    def of(self, tensor: Any, ndim: int = 0) -> Any:
        """With the batch in front, expanded if need be, and with leading ones up to a sample of `ndim` dimensions."""
        if tensor is None:
            return None
        inner = tensor._inner if tensor._level is self.level else tensor.expand(self.size, *tensor.shape)
        added = ndim - tensor._spec.ndim
        return inner.view(self.size, *[1] * added, *tensor.shape) if added > 0 else inner

    def aligned(self, tensor: Any, ndim: int) -> Any:
        """For broadcasting against samples of `ndim` dimensions."""
        return self.of(tensor, ndim) if tensor is not None and tensor._level is self.level else tensor

    def folded(self, tensor: Any) -> Any:
        """With the batch and a sample's first dimension as one."""
        return None if tensor is None else self.of(tensor, 1).flatten(0, 1)

    def operands(self) -> list[Tensor]:
        return tensors_of(self.operator, self.arguments)

    def value(self, name: str) -> Any:
        return self.arguments[_positions(self.operator)[name]]

    def call(self, convert: Callable[[Any], Any], /, **replaced: Any) -> Any:
        """The operator on its converted tensors, but for the arguments that are replaced by name."""
        values, positions = list(self.arguments), _positions(self.operator)
        places = {positions[name]: value for name, value in replaced.items()}
        for position in self.operator.tensor_positions:
            if position not in places:
                values[position] = map_tensors(convert, values[position])
        for position, value in places.items():
            values[position] = value
        return self.operator.call(*values)

    def expected(self) -> Any:
        found = _sample_results(self.operator, map_operands(lambda each: each._spec, self.operator, self.arguments))
        if found is NotImplemented and self.size and may_be_cast():
            return _sample_results(self.operator, map_operands(_as_float32, self.operator, self.arguments))
        return found

    def compute(self, found: Rule | None = None) -> Any:
        operator, name = self.operator, self.operator.schema.name
        if rebinds(operator):
            raise NotImplementedError(
                f"vmap: {name}{' with out=' * operator.schema.is_out} cannot take batched tensors"
            )
        self.claim(*operator.written_positions)
        found = found or rule_of(operator)
        if found is None or any(each._spec.prefix for each in self.operands()):
            return self._wrapped(self.loop())
        expected = None if found.unchecked else self.expected()
        if expected is NotImplemented or not (self.size or found.unchecked):
            return self._wrapped(self.loop())
        if found.per_sample:
            result = self.level.resumed(found.function, self, *self.arguments)
            result = map_tensors(self.level.stacked, result)
        else:
            result = found.function(self, *self.arguments)
        if result is NotImplemented:
            return self._wrapped(self.loop())
        return self._wrapped(
            result if found.unchecked or operator.written_positions else self._shaped(result, expected)
        )

    def claim(self, *positions: int) -> None:
        """Make the arguments that the operator writes to batched."""
        for position in positions:
            values = list(self.arguments)
            values[position] = map_tensors(partial(self.level.writable, self.operator.schema.name), values[position])
            self.arguments = tuple(values)

    def _shaped(self, result: Any, expected: Any) -> Any:
        if isinstance(expected, tuple):
            return tuple([self._shaped(*pair) for pair in zip(result, expected, strict=True)])
        if expected is None:
            return None
        shape = (self.size, *expected.shape)
        return result if result._spec.shape == shape else result.reshape(shape)

    def _wrapped(self, result: Any) -> Any:
        operator = self.operator
        if operator.written_positions:
            for target in leaves([self.given[position] for position in operator.written_positions]):
                if target._level is not self.level:  # its copies have a counter of their own
                    target._counter.version += 1
            return with_written(operator, self.given, result, self.level.wrap)
        result = map_tensors(self.level.wrap, result)
        for view in leaves(result) if is_view(operator) else ():
            follow(view, self.given[0], operator)
        return result

    def loop(self) -> Any:
        operator = self.operator
        if any(declared.type.base != "Tensor" for declared in operator.schema.returns):
            raise RuntimeError(
                f"vmap: {_READERS.get(operator.name, operator.schema.name)} needs the value of a batched tensor, which "
                "differs from sample to sample; in place of a branch on it, use where()"
            )
        if "dynamic_output_shape" in operator.entry.tags and self._shape_depends_on_samples():
            raise RuntimeError(
                f"vmap: the shape of the result of {operator.schema.name} depends on a batched tensor's data, so it "
                "may differ from sample to sample; use where() or masked_fill() to keep the shape fixed"
            )
        if not self.size:
            return self._empty()
        for observer in loop_observers:
            observer(operator)
        samples = {id(each): self.of(each).unbind(0) for each in self.operands() if self.has(each)}
        results = [self.call(partial(_sample, samples, index)) for index in range(self.size)]
        return results[0] if operator.schema.is_inplace else _stack(results)

    def _shape_depends_on_samples(self) -> bool:
        if self.operator.name == "index.Tensor":
            return self.has(*[each for each in self.arguments[1] if each is not None and each.itemsize == 1])
        return self.operator.name != "repeat_interleave.Tensor" or self.value("output_size") is None

    def _empty(self) -> Any:
        if (expected := self.expected()) is NotImplemented:
            raise RuntimeError(f"vmap: {self.operator.schema.name} cannot take these arguments in an empty batch")
        device = self.operands()[0].device if self.operands() else self.value("device")
        return map_leaves(lambda spec: aten.empty((0, *spec.shape), dtype=spec.dtype, device=device), expected)


_READERS = {"_local_scalar_dense": "item(), bool() or another conversion to a number"}


@cache
def _positions(operator: Operator) -> dict[str, int]:
    return {argument.name: position for position, argument in enumerate(operator.schema.arguments)}


def _sample(samples: dict[int, tuple[Tensor, ...]], index: int, tensor: Tensor) -> Tensor:
    return samples[id(tensor)][index] if id(tensor) in samples else tensor


def _stack(results: Any) -> Any:
    if isinstance(results[0], tuple | list):
        return tuple([_stack(column) for column in zip(*results, strict=True)])
    if results[0] is not None and results[0]._spec.prefix:
        raise NotImplementedError(f"vmap: only dense tensors can be batched, not {results[0]._spec}")
    return None if results[0] is None else aten.stack(results)
