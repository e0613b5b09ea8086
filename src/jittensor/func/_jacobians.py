"""Whole Jacobians: `vjp` or `jvp`, mapped over a basis."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from jittensor.autograd.jacobians import basis, blocks_of
from jittensor.autograd.trees import Structure, flatten
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.func._derivatives import Argnums, Recorded, choose, push_forward, tensors_in
from jittensor.func._vmap import check_chunk_size, vmap


def _refuse_complex(name: str, role: str, tensors: list[Tensor]) -> None:
    if any(each.is_complex() for each in tensors):
        raise RuntimeError(f"{name}: expected all {role}s to be real, but got a complex tensor")


def _nested(blocks: list[list[Tensor]], outputs: Structure, inputs: Structure, argnums: Argnums) -> Any:
    """The outputs' containers, each leaf of which is the inputs' containers."""
    rows = [inputs.fill(row) for row in blocks]
    return outputs.fill(rows if isinstance(argnums, tuple) else [row[0] for row in rows])


def jacrev(
    func: Callable[..., Any],
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    chunk_size: int | None = None,
    _preallocate_and_copy: bool = False,
) -> Callable[..., Any]:
    """A function that gives the Jacobian of `func` by reverse mode, `chunk_size` rows at a time."""
    check_chunk_size("jacrev", chunk_size)

    @functools.wraps(func, updated=())
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        call = Recorded("jacrev", *choose("jacrev", func, argnums, args, kwargs), has_aux)
        _refuse_complex("jacrev", "input", call.inputs)
        _refuse_complex("jacrev", "output", call.outputs)
        pull = functools.partial(call.pull, retain_graph=True, create_graph=thread.grad_enabled)
        count = sum([each.numel() for each in call.outputs])
        step, chunks = chunk_size or count or 1, []
        for start in range(0, count or 1, step):
            cotangents = basis(call.outputs, start, min(start + step, count))
            if chunk_size == 1 and count:  # without `vmap`, so that it works where that does not
                chunks.append([each.unsqueeze(0) for each in pull([each[0] for each in cotangents])])
            else:
                chunks.append(vmap(pull)(cotangents))
        rows = chunks[0] if len(chunks) == 1 else [aten.cat(parts) for parts in zip(*chunks, strict=True)]
        blocks = [list(row) for row in zip(*[blocks_of(each, call.outputs, 0) for each in rows], strict=True)]
        found = _nested(blocks, call.output_structure, call.input_structure, argnums)
        return (found, call.aux) if has_aux else found

    return jacobian


def jacfwd(
    func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Callable[..., Any]:
    """A function that gives the Jacobian of `func` by forward mode."""

    @functools.wraps(func, updated=())
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        function, primals = choose("jacfwd", func, argnums, args, kwargs)
        inputs, input_structure = tensors_in("jacfwd", "input", primals)
        _refuse_complex("jacfwd", "input", inputs)
        others: list[Any] = []

        def push(tangents: list[Tensor]) -> Any:
            _, found, aux = push_forward("jacfwd", function, primals, input_structure.fill(tangents), has_aux, False)
            others.extend(flatten(aux))
            return found, [each for each in others[0] if isinstance(each, Tensor)]

        columns, aux_tensors = vmap(push, randomness=randomness)(basis(inputs))
        outputs, output_structure = flatten(columns)
        _refuse_complex("jacfwd", "output", outputs)
        blocks = [blocks_of(each.movedim(0, -1), inputs, each.ndim - 1) for each in outputs]
        found = _nested(blocks, output_structure, input_structure, argnums)
        if not has_aux:
            return found
        firsts = (each[0] for each in aux_tensors)
        return found, others[1].fill([next(firsts) if isinstance(each, Tensor) else each for each in others[0]])

    return jacobian


def hessian(func: Callable[..., Any], argnums: Argnums = 0) -> Callable[..., Any]:
    """A function that gives the Hessian of `func`, by forward mode over reverse mode."""
    return jacfwd(jacrev(func, argnums), argnums)
