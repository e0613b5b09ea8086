"""Jacobians, Hessians and their products with vectors, on the plain tape.

`inputs` is a tensor or a tuple of them. With `create_graph` the results can be differentiated again. With `strict`, an
output that does not depend on an input is an error, where otherwise its derivative is zero.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jittensor.autograd import engine, forward
from jittensor.autograd.grad_mode import enable_grad
from jittensor.autograd.jacobians import basis, blocks_of
from jittensor.autograd.trees import map_tree
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

Tensors = tuple[Tensor, ...]
Function = Callable[..., Any]


class _Call:
    """A function with its inputs, which are put on the tape."""

    def __init__(self, name: str, func: Function, inputs: Any, create_graph: bool, strict: bool) -> None:
        self.name, self.func, self.create_graph, self.strict, self.given = name, func, create_graph, strict, inputs
        self.inputs = tuple([
            each.view_as(each) if create_graph and each.requires_grad else each.detach().requires_grad_()
            for each in self.tensors("inputs", inputs)
        ])  # fmt: skip

    def tensors(self, role: str, value: Any) -> Tensors:
        found = value if isinstance(value, tuple) else (value,)
        if wrong := [each for each in found if not isinstance(each, Tensor)]:
            raise TypeError(
                f"{self.name}: the {role} must be a Tensor or a tuple of them, got {type(wrong[0]).__name__}"
            )
        return found

    def run(self, *inputs: Tensor) -> Tensors:
        self.result = self.func(*(inputs or self.inputs))
        return self.tensors("outputs", self.result)

    def gradient(self, *inputs: Tensor) -> Tensors:
        """Of a function that returns one number, on the tape."""
        (output, *others) = self.run(*inputs)
        if others or isinstance(self.result, tuple) or output.numel() != 1:
            raise RuntimeError(f"{self.name}: the function must return a single Tensor with a single element")
        return self.pull((output,), inputs or self.inputs, (aten.ones_like(output),), True)

    def vectors(self, v: Any, like: Tensors) -> Tensors:
        if v is None:
            if len(like) != 1 or like[0].numel() != 1:
                raise RuntimeError(f"{self.name}: v can only be None for a single Tensor with a single element")
            return (aten.ones_like(like[0]),)
        found = self.tensors("vector v", v)
        if [each.shape for each in found] != [each.shape for each in like]:
            wanted, got = ([list(each.shape) for each in tensors] for tensors in (like, found))
            raise RuntimeError(f"{self.name}: v has an invalid size: it should be {wanted}, but is {got}")
        return found

    def pull(self, outputs: Tensors, inputs: Tensors, vectors: Sequence[Tensor], create_graph: bool) -> Tensors:
        live = [place for place, each in enumerate(outputs) if each.requires_grad]
        if self.strict and len(live) < len(outputs):
            self.independent("an output, or a first derivative, is independent of the inputs")
        found: Sequence[Tensor | None] = [None] * len(inputs)
        if live:
            roots, seeds = [outputs[place] for place in live], [vectors[place] for place in live]
            found = engine.grad(roots, inputs, seeds, True, create_graph, allow_unused=True)
        for place, each in enumerate(found) if self.strict else ():
            if each is None:
                self.independent(f"an output, or a first derivative, is independent of input {place}")
            elif self.create_graph and not each.requires_grad:
                self.independent(f"the derivative for input {place} is independent of the inputs")
        return tuple([aten.zeros_like(x) if each is None else each for each, x in zip(found, inputs, strict=True)])

    def independent(self, problem: str) -> None:
        raise RuntimeError(f"{self.name}: {problem}, which is not allowed with strict=True")

    def push(self, outputs: Tensors, vectors: Tensors) -> Tensors:
        """The backward pass is linear in its seeds, so its own backward pass multiplies by the Jacobian."""
        seeds = tuple([aten.zeros_like(each).requires_grad_(each.requires_grad) for each in outputs])
        pulled = self.pull(outputs, self.inputs, seeds, True)
        live = tuple([each for each in seeds if each.requires_grad])
        found = iter(self.pull(pulled, live, vectors, self.create_graph) if live else ())
        return tuple([next(found) if each.requires_grad else each for each in seeds])

    def blocks(self, run: Callable[..., Tensors], vectorize: bool, strategy: str) -> list[list[Tensor]]:
        """The Jacobian of each of `run`'s outputs for each input."""
        from jittensor.autograd.batching import over_rows

        if strategy not in ("forward-mode", "reverse-mode"):
            raise AssertionError(
                f"{self.name}: the strategy must be 'forward-mode' or 'reverse-mode', got {strategy!r}"
            )
        if vectorize and self.strict:
            raise RuntimeError(f"{self.name}: strict=True and vectorize=True cannot be used together")
        if strategy == "forward-mode":
            if not vectorize:
                raise NotImplementedError(f"{self.name}: forward mode needs vectorize=True")
            columns = over_rows(self.name, lambda *rows: _tangents(run, self.inputs, rows), basis(self.inputs), "same")
            return [blocks_of(each.movedim(0, -1), self.inputs, each.ndim - 1) for each in columns]
        outputs = run()
        if vectorize:
            rows = over_rows(
                self.name, lambda *v: self.pull(outputs, self.inputs, v, self.create_graph), basis(outputs)
            )
            return [list(row) for row in zip(*[blocks_of(each, outputs, 0) for each in rows], strict=True)]
        return [self._row_by_row(output) for output in outputs]

    def _row_by_row(self, output: Tensor) -> list[Tensor]:
        seeds = (basis([output], place, place + 1)[0][0] for place in range(output.numel()))
        rows = [self.pull((output,), self.inputs, (seed,), self.create_graph) for seed in seeds]
        if not rows:
            return [each.new_zeros((*output.shape, *each.shape)) for each in self.inputs]
        pairs = zip(zip(*rows, strict=True), self.inputs, strict=True)
        return [aten.stack(column).view((*output.shape, *each.shape)) for column, each in pairs]

    def finished(self, value: Any) -> Any:
        return value if self.create_graph else map_tree(Tensor.detach, value)


def _tangents(run: Callable[..., Tensors], inputs: Tensors, vectors: Tensors) -> list[Tensor]:
    outputs, found = forward.jvp(run, inputs, vectors)
    return [aten.zeros_like(x) if each is None else each for each, x in zip(found, outputs, strict=True)]


def _like(model: Any, items: Sequence[Any]) -> Any:
    return tuple(items) if isinstance(model, tuple) else items[0]


@enable_grad()
def vjp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """The output, and `v` times its Jacobian."""
    call = _Call("vjp", func, inputs, create_graph, strict)
    outputs = call.run()
    found = call.pull(outputs, call.inputs, call.vectors(v, outputs), create_graph)
    return call.finished((call.result, _like(inputs, found)))


@enable_grad()
def jvp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """The output, and its Jacobian times `v`. It takes two backward passes; `func.jvp` is faster."""
    call = _Call("jvp", func, inputs, create_graph, strict)
    found = call.push(call.run(), call.vectors(v, call.inputs))
    return call.finished((call.result, _like(call.result, found)))


@enable_grad()
def vhp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """The output, which is one number, and `v` times its Hessian."""
    call = _Call("vhp", func, inputs, create_graph, strict)
    found = call.pull(call.gradient(), call.inputs, call.vectors(v, call.inputs), create_graph)
    return call.finished((call.result, _like(inputs, found)))


@enable_grad()
def hvp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """The output, which is one number, and its Hessian times `v`. If it is smooth, `vhp` is the same and faster."""
    call = _Call("hvp", func, inputs, create_graph, strict)
    found = call.push(call.gradient(), call.vectors(v, call.inputs))
    return call.finished((call.result, _like(inputs, found)))


@enable_grad()
def jacobian(
    func: Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """`result[i][j]` has the shape of output i followed by that of input j. With `vectorize`, it takes one pass."""
    call = _Call("jacobian", func, inputs, create_graph, strict)
    blocks = call.blocks(call.run, vectorize, strategy)
    return call.finished(_like(call.result, [_like(inputs, row) for row in blocks]))


@enable_grad()
def hessian(
    func: Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """For a function that returns one number, `result[i][j]` has the shape of input i followed by that of input j."""
    call = _Call("hessian", func, inputs, create_graph, strict)
    blocks = call.blocks(call.gradient, vectorize, outer_jacobian_strategy)
    return call.finished(_like(inputs, [_like(inputs, row) for row in blocks]))
