"""Gradients, and products of a Jacobian with vectors."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from jittensor.autograd.forward import ForwardMode
from jittensor.autograd.grad_mode import enable_grad
from jittensor.autograd.reverse import Pullback, ReverseLevel
from jittensor.autograd.trees import Structure, flatten, map_tree
from jittensor.core.dtypes import FLOATING
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

Argnums = int | tuple[int, ...]


def choose(name: str, func: Any, argnums: Argnums, args: tuple[Any, ...], kwargs: Any) -> tuple[Any, tuple[Any, ...]]:
    """`func` as a function of the chosen arguments alone, and those arguments."""
    given = argnums if isinstance(argnums, tuple) else (argnums,)
    if not given or not all(isinstance(each, int) for each in given):
        raise RuntimeError(f"{name}: argnums must be an int or a non-empty tuple of ints, got {argnums!r}")
    if not all(-len(args) <= each < len(args) for each in given):
        raise RuntimeError(f"{name}: got argnums={argnums}, but only {len(args)} positional inputs")
    positions = [each % len(args) for each in given]
    if len(set(positions)) < len(positions):
        raise RuntimeError(f"{name}: the elements of argnums must be unique, got {argnums}")

    def of_chosen(*chosen: Any) -> Any:
        replaced = dict(zip(positions, chosen, strict=True))
        return func(*[replaced.get(position, value) for position, value in enumerate(args)], **kwargs)

    return of_chosen, tuple([args[position] for position in positions])


def tensors_in(name: str, role: str, tree: Any, inexact: bool = True) -> tuple[list[Tensor], Structure]:
    leaves, structure = flatten(tree)
    if not leaves:
        raise RuntimeError(f"{name}: expected the {role}s to hold at least one tensor")
    for each in leaves:
        if not isinstance(each, Tensor):
            raise RuntimeError(f"{name}: expected every {role} to be a Tensor, got {type(each).__name__}")
        if each._spec.prefix:
            raise NotImplementedError(f"{name}: only dense tensors can be differentiated, not {each._spec}")
        if inexact and each.dtype.category < FLOATING:
            raise RuntimeError(f"{name}: every {role} must be floating-point or complex, got {each.dtype}")
    return leaves, structure


def _split_aux(name: str, result: Any, has_aux: bool) -> tuple[Any, Any]:
    if has_aux and not (isinstance(result, tuple) and len(result) == 2):
        raise RuntimeError(f"{name}: with has_aux=True, the function must return a pair (output, aux)")
    return result if has_aux else (result, None)


def _matching(name: str, role: str, tree: Any, structure: Structure, like: list[Tensor]) -> list[Tensor]:
    leaves = structure.match(tree)
    if leaves is None:
        raise RuntimeError(f"{name}: expected {role}s with the structure {structure}, got {flatten(tree)[1]}")
    for each, wanted in zip(leaves, like, strict=True):
        if not isinstance(each, Tensor) or each.shape != wanted.shape:
            got = list(each.shape) if isinstance(each, Tensor) else type(each).__name__
            raise RuntimeError(f"{name}: expected a {role} of shape {list(wanted.shape)}, got {got}")
    return leaves


class Recorded:
    """A call of a function on a tape of its own."""

    def __init__(self, name: str, func: Callable[..., Any], primals: tuple[Any, ...], has_aux: bool) -> None:
        self.inputs, self.input_structure = tensors_in(name, "input", primals)
        with ReverseLevel() as level, enable_grad():
            leaves = [level.leaf(each) for each in self.inputs]
            output, aux = _split_aux(name, func(*self.input_structure.fill(leaves)), has_aux)
            outputs, self.output_structure = tensors_in(name, "output", output)
            self.pull = Pullback(level, leaves, outputs)
            self.outputs, self.aux = list(map(level.unwrap, outputs)), map_tree(level.unwrap, aux)


def vjp(func: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`func(*primals)`, and a function that takes cotangents of that output to a tuple with those of the primals."""
    call = Recorded("vjp", func, primals, has_aux)

    def pull_back(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        leaves = _matching("vjp", "cotangent", cotangents, call.output_structure, call.outputs)
        found = call.pull(leaves, retain_graph, thread.grad_enabled if create_graph is None else create_graph)
        return call.input_structure.fill(found)

    output = call.output_structure.fill(call.outputs)
    return (output, pull_back, call.aux) if has_aux else (output, pull_back)


def _gradient(name: str, func: Any, argnums: Argnums, has_aux: bool, args: Any, kwargs: Any) -> tuple[Any, Tensor, Any]:
    call = Recorded(name, *choose(name, func, argnums, args, kwargs), has_aux)
    value = call.outputs[0]
    if call.output_structure.kind is not None or value.ndim or value.is_complex():
        got = value._spec if call.output_structure.kind is None else call.output_structure
        raise RuntimeError(f"{name}: the function must return a real scalar Tensor, got {got}; see vjp and jacrev")
    seed = aten.ones((), dtype=value.dtype, device=value.device)
    gradients = call.input_structure.fill(call.pull([seed], False, thread.grad_enabled))
    return gradients if isinstance(argnums, tuple) else gradients[0], value, call.aux


def grad(func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Callable[..., Any]:
    """A function that gives the gradient of `func` for the arguments at `argnums`, and `aux` if `has_aux`."""

    @functools.wraps(func, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        found, _, aux = _gradient("grad", func, argnums, has_aux, args, kwargs)
        return (found, aux) if has_aux else found

    return gradient


def grad_and_value(func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Callable[..., Any]:
    """Like `grad`, but the function gives the gradient and then what `func` returned."""

    @functools.wraps(func, updated=())
    def both(*args: Any, **kwargs: Any) -> Any:
        found, value, aux = _gradient("grad_and_value", func, argnums, has_aux, args, kwargs)
        return found, (value, aux) if has_aux else value

    return both


def push_forward(name: str, func: Any, primals: Any, tangents: Any, has_aux: bool, strict: bool) -> tuple[Any, ...]:
    """The output, its tangents, and `aux`."""
    inputs, structure = tensors_in(name, "input", primals)
    mode = ForwardMode()
    # A copy has a tangent of its own, even if the function also uses the original.
    duals = [each.clone() for each in inputs]
    for dual, tangent in zip(duals, _matching(name, "tangent", tangents, structure, inputs), strict=True):
        mode.set_tangent(dual, tangent)
    with mode:
        output, aux = _split_aux(name, func(*structure.fill(duals)), has_aux)
    outputs, output_structure = tensors_in(name, "output", output, inexact=False)
    found = [mode.tangent(each) for each in outputs]
    if strict and any(each is None for each in found):
        raise RuntimeError(f"{name}: an output is independent of the inputs, which strict=True forbids")
    found = [aten.zeros_like(x) if each is None else each for each, x in zip(found, outputs, strict=True)]
    return output, output_structure.fill(map(_own_memory(tangents), found)), aux


def _own_memory(tangents: Any) -> Callable[[Any], Tensor]:
    """Inside a level, tangents share memory freely. The caller may write to them."""
    seen = {each._counter for each in flatten(tangents)[0]}

    def separate(tangent: Tensor) -> Tensor:
        is_shared = tangent._counter in seen or tangent._spec.is_expanded
        seen.add(tangent._counter)
        return tangent.clone() if is_shared else tangent

    return separate


def jvp(func: Callable[..., Any], primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False) -> Any:
    """`func(*primals)`, and the product of its Jacobian with `tangents`, by forward mode."""
    if not isinstance(primals, tuple):
        raise RuntimeError(
            f"jvp: expected primals to be a tuple, as in jvp(f, (x,), (t,)), got {type(primals).__name__}"
        )
    found = push_forward("jvp", func, primals, tangents, has_aux, strict)
    return found if has_aux else found[:2]


def linearize(func: Callable[..., Any], *primals: Any) -> tuple[Any, Callable[..., Any]]:
    """`func(*primals)`, and a function from tangents to their `jvp`, which does not run `func` again.

    It is the transpose of the backward pass, so the operators need second derivatives.
    """
    output, pull_back = vjp(func, *primals)
    _, transpose = vjp(pull_back, map_tree(aten.zeros_like, output))
    return output, lambda *tangents: transpose(tangents)[0]
