"""A call on lists is a table, with a row of arguments for each position in them.

It means the same as calling an operator on one row after another. That is also how it runs whenever something must see
each call: the tape, a mode, another layout or device, or a row that reads what an earlier one writes. Otherwise all the
rows share one plan.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import repeat
from typing import Any

from jittensor.autograd.views import check_writable
from jittensor.core import state
from jittensor.core.promotion import NUMBER_TYPES
from jittensor.core.spec import Spec
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import Buffer, Plan, Scalar, keys
from jittensor.dispatch.conversions import default_of
from jittensor.dispatch.errors import USER_ERRORS
from jittensor.dispatch.generated import define
from jittensor.dispatch.modes import ENTERED
from jittensor.dispatch.operators import Operator
from jittensor.dispatch.plan_cache import key_expression
from jittensor.dispatch.planning import leaves

Kernel = Callable[..., Any]
Row = tuple[Any, ...]
# Plans the rows, each of which is paired with its result, or else with the buffer that it writes to.
RowsPlanner = Callable[[Plan, list[tuple[Buffer, Row]]], None]

# A plan's code grows with its rows, so longer lists are taken in parts.
MOST_ROWS = 512
# Fewer rows cost less in a launch each than in one launch and its table, and need no kernel of their own.
FEWEST_JOINED = 4


def are_apart(written: Sequence[Tensor], columns: Iterable[Sequence[Tensor]], shared: Iterable[Tensor]) -> bool:
    """Whether nothing lies in the memory of a written tensor, but that very tensor in its own row of `columns`."""
    storages = {each._storage for each in written}
    read = [each for each in shared if each._storage in storages]
    for column in columns:
        if not storages.isdisjoint([each._storage for each in column]):
            read += [each for each, own in zip(column, written, strict=True) if each is not own]
    if len(storages) == len(written) and not read:
        return True
    written_to = read_to = 0
    for start, end, is_written in sorted(_spans(written, True) + _spans(read, False)):
        if start < written_to or (is_written and start < read_to):
            return False
        if is_written:
            written_to = end
        else:
            read_to = max(read_to, end)
    return True


def _spans(tensors: Iterable[Tensor], is_written: bool) -> list[tuple[int, int, bool]]:
    return [
        (start := each._storage.address + each._offset, start + spec.extent * spec.dtype.itemsize, is_written)
        for each in tensors
        if (spec := each._spec).numel
    ]


class OverLists:
    """The kernel of `operator`, which calls `single` on each row.

    `planner` plans all the rows at once, after `meta` has checked each: by default, the meta function of `single`.
    """

    # For the out form, as in PyTorch.
    keeps_dtype = True

    def __init__(
        self, operator: Operator, single: Operator, planner: RowsPlanner | None = None, meta: Kernel | None = None
    ) -> None:
        self.schema, self.single, self.planner = operator.schema, single, planner
        self.is_inplace = self.schema.is_inplace
        types = list(enumerate([each.type for each in self.schema.arguments]))
        self.lists = [place for place, type in types if type.is_list]
        self.columns = [place for place, type in types if type.is_list and type.base == "Tensor"]
        self.shared = [place for place, type in types if not type.is_list and type.base == "Tensor"]
        self.places = self._places()
        self.twin = self._planned_twin(operator, meta) if planner else operator
        self.key_of = define(operator.name, operator.parameters, [f"return {key_expression(operator)}"], {})

    def _places(self) -> list[int | None]:
        """For each argument of `single`, ours of the same name, or else ours in its place under another name."""
        ours, theirs = ([each.name for each in schema.arguments] for schema in (self.schema, self.single.schema))
        return [
            ours.index(name) if name in ours else place if place < len(ours) and ours[place] not in theirs else None
            for place, name in enumerate(theirs)
        ]

    def _planned_twin(self, operator: Operator, meta: Kernel | None) -> Operator:
        """The same overload, with kernels that make plans."""
        of_row = meta or self.single.kernel(keys.META)
        of_rows = partial(self._check_rows, of_row)
        of_rows.__dict__["writes_one_value"] = getattr(of_row, "writes_one_value", False)
        kernels: dict[str, Any] = {**dict.fromkeys(keys.DENSE, self._plan_rows), keys.META: of_rows}
        twin = Operator(operator.entry._replace(dispatch=kernels, tags=("pointwise",)))
        state.invalidation_hooks.append(twin.plans.clear)
        return twin

    def __call__(self, *arguments: Any) -> Any:
        # A call that has a plan has passed every check that its specs decide.
        runner = self.twin.plans.runners.get(self.key_of(*arguments))
        if runner is None:
            self._check_lists(arguments)
        if (runner or self._suits_a_plan(arguments)) and self._may_join(arguments):
            return (runner or self._in_parts)(*arguments)
        return self._in_turn(arguments)

    def _check_lists(self, arguments: Row) -> None:
        count = len(arguments[self.lists[0]])
        if not count:
            raise RuntimeError("the list must have at least one tensor")
        for place in self.lists:
            if len(arguments[place]) != count:
                name = self.schema.arguments[place].name
                raise RuntimeError(f"{name} must have an item for each of {count} tensors, not {len(arguments[place])}")
        for place in self.shared:
            if arguments[place].ndim:
                raise RuntimeError(f"{self.schema.arguments[place].name} must be a list, a number or a 0-d tensor")

    def _suits_a_plan(self, arguments: Row) -> bool:
        specs = [each._spec for place in self.columns for each in arguments[place]]
        is_on_one_device = len({spec.device for spec in specs}) == 1
        specs += [arguments[place]._spec for place in self.shared]
        return self.planner is not None and is_on_one_device and not any(spec.prefix for spec in specs)

    def _may_join(self, arguments: Row) -> bool:
        if ENTERED and thread.modes:
            return False
        columns = [arguments[place] for place in self.columns]
        shared = [arguments[place] for place in self.shared]
        for tensors in (*columns, shared) if thread.grad_enabled else ():
            for each in tensors:
                if each._node is not None or (each._base is not None and each._base._node is not None):
                    return False
        return not self.is_inplace or are_apart(columns[0], columns[1:], shared)

    def _in_parts(self, *arguments: Any) -> Any:
        results: list[Tensor] = []
        for first in range(0, len(arguments[self.lists[0]]), MOST_ROWS):
            part = [each[first : first + MOST_ROWS] if i in self.lists else each for i, each in enumerate(arguments)]
            results += self.twin.below_tape(*part) or ()
        return None if self.is_inplace else tuple(results)

    def _rows(self, arguments: Row, constant: Kernel = lambda value: value) -> Iterable[Row]:
        columns = [
            repeat(constant(default_of(declared)))
            if place is None
            else arguments[place]
            if place in self.lists
            else repeat(arguments[place])
            for place, declared in zip(self.places, self.single.schema.arguments, strict=True)
        ]
        return zip(*columns, strict=False)

    def _in_turn(self, arguments: Row) -> Any:
        for tensor in arguments[0] if self.is_inplace and thread.grad_enabled else ():
            if tensor.requires_grad:
                check_writable(self.schema.name, tensor)
        call = self.single.call
        results = tuple([call(*row) for row in self._rows(arguments)])
        return None if self.is_inplace else results

    def _planned_rows(self, arguments: Row) -> Iterable[Row]:
        """An absent number, such as `alpha`, always follows one that is given."""
        given = [each for each in leaves(arguments) if isinstance(each, Scalar)]
        return self._rows(arguments, lambda value: given[0].plan.constant(value) if _is_number(value) else value)

    def _check_rows(self, meta: Kernel, *arguments: Any) -> tuple[Spec, ...] | None:
        results = []
        for position, row in enumerate(self._planned_rows(arguments)):
            try:
                results.append(meta(*row))
            except USER_ERRORS as error:
                error.args = (f"item {position}: {error}",)
                raise
        return None if self.is_inplace else tuple(results)

    def _plan_rows(self, plan: Plan, outs: tuple[Buffer, ...], *others: Any) -> None:
        assert self.planner is not None
        rows = self._planned_rows((outs, *others) if self.is_inplace else others)
        self.planner(plan, [(out, row) for out, row in zip(outs, rows, strict=True) if out.numel])
        if plan.decisions:
            plan.decisions[:] = [_one_decision(plan.decisions)]


def _one_decision(decisions: list[tuple[Scalar, Any]]) -> tuple[Scalar, Any]:
    """So that a call finds its plan in one look-up, not one for each row. Rows classify a given number alike."""
    by_number = {scalar.inputs[0].origin or (): (scalar, value) for scalar, value in reversed(decisions)}
    (first, *rest), values = zip(*[by_number[origin] for origin in sorted(by_number)], strict=True)
    return first.map(_together, *rest), values


def _is_number(value: Any) -> bool:
    return value.__class__ in NUMBER_TYPES and value.__class__ is not bool


def _together(*values: Any) -> tuple[Any, ...]:
    return values
