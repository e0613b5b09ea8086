"""Running a function of one sample on a batch."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from jittensor.autograd.batching import BatchLevel
from jittensor.autograd.batching.randomness import MODES
from jittensor.autograd.trees import Structure, flatten
from jittensor.core.shapes import wrap_dim
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.utils._replay import Conditions


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """A function that maps `func` over dimension `in_dims` of its arguments, and stacks its results along `out_dims`.

    Either may be an int, None for a value that the samples share, or containers of those. Keywords are not mapped.
    `randomness` says whether samples draw the "same" or "different" numbers. `chunk_size` samples run at a time.
    """
    if randomness not in MODES:
        raise RuntimeError(f"vmap: randomness must be 'error', 'different' or 'same', got {randomness!r}")
    check_chunk_size("vmap", chunk_size)

    @functools.wraps(func, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        values, structure = flatten(args)
        dims = _dims_for("in_dims", structure, in_dims)
        values = [value if dim is None else _batch_first(value, dim) for value, dim in zip(values, dims, strict=True)]
        size = _batch_size([value for value, dim in zip(values, dims, strict=True) if dim is not None])

        def run(count: int, parts: list[Any]) -> tuple[list[Any], list[Any], Structure]:
            with BatchLevel(count, randomness) as level:
                samples = [part if dim is None else level.wrap(part) for part, dim in zip(parts, dims, strict=True)]
                result = func(*structure.fill(samples), **kwargs)
            return _stacked(level, result, out_dims)

        if chunk_size is None or size <= chunk_size:
            outputs, _, result_structure = run(size, values)
            return result_structure.fill(outputs)
        columns = [None if dim is None else x.split(chunk_size) for x, dim in zip(values, dims, strict=True)]
        chunks, at_first = [], Conditions(with_random_state=True)
        for index, start in enumerate(range(0, size, chunk_size)):
            parts = [value if column is None else column[index] for value, column in zip(values, columns, strict=True)]
            with at_first.restored() if randomness == "same" and index else contextlib.nullcontext():
                chunks.append(run(min(chunk_size, size - start), parts))
        joined = zip(zip(*[chunk[0] for chunk in chunks], strict=True), chunks[0][1], strict=True)
        return chunks[0][2].fill([parts[0] if dim is None else aten.cat(parts, dim) for parts, dim in joined])

    return mapped


def check_chunk_size(name: str, chunk_size: int | None) -> None:
    if chunk_size is not None and not (isinstance(chunk_size, int) and chunk_size > 0):
        raise ValueError(f"{name}: chunk_size must be None or greater than 0, got {chunk_size!r}")


def _dims_for(name: str, structure: Structure, dims: Any) -> list[Any]:
    found = structure.spread(dims)
    if found is None:
        raise ValueError(f"vmap: {name}={dims!r} is not compatible with the structure {structure}")
    if not all(dim is None or dim.__class__ is int for dim in found):
        raise ValueError(f"vmap: {name} must hold only ints and None, got {dims!r}")
    return found


def _batch_first(value: Any, dim: int) -> Tensor:
    if not isinstance(value, Tensor):
        raise ValueError(f"vmap: in_dims is {dim} for an input of type {type(value).__name__}; use None for it")
    if not -value.ndim <= dim < value.ndim:
        raise ValueError(f"vmap: in_dims is {dim} for an input of {value.ndim} dimensions")
    return value.movedim(dim, 0) if dim else value


def _batch_size(tensors: list[Tensor]) -> int:
    sizes = [len(each) for each in tensors]
    if not sizes:
        raise ValueError("vmap: it needs at least one tensor to map over, given by position")
    if len(set(sizes)) > 1:
        raise ValueError(f"vmap: expected all tensors to have the same size in the mapped dimension, got {sizes}")
    return sizes[0]


def _stacked(level: BatchLevel, result: Any, out_dims: Any) -> tuple[list[Any], list[Any], Structure]:
    outputs, structure = flatten(result)
    if structure.kind is None and isinstance(out_dims, tuple) and len(out_dims) == 1:
        out_dims = out_dims[0]
    dims = _dims_for("out_dims", structure, out_dims)
    for position, (output, dim) in enumerate(zip(outputs, dims, strict=True)):
        if dim is None:
            if level.owns(output):
                raise ValueError("vmap: out_dims is None for an output that differs from sample to sample")
        elif not isinstance(output, Tensor):
            raise ValueError(
                f"vmap: the function must return tensors, or have None in out_dims, got {type(output).__name__}"
            )
        else:
            stacked = level.stacked(output)
            outputs[position] = stacked.movedim(0, wrap_dim(dim, stacked.ndim)) if dim else stacked
    return outputs, dims, structure
