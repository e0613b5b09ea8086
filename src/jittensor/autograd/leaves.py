"""Adding a gradient to a leaf's `grad`."""

from __future__ import annotations

import os
import sys
import threading
from typing import Any

from jittensor.autograd.hooks import chain
from jittensor.autograd.nodes import Node
from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor, allocate, detached

_LARGE = 1 << 16
# Backward passes on several threads may share leaves, and kernels release the GIL.
_lock = threading.RLock()


def _unlock_in_child() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_unlock_in_child)


def is_urgent(leaf: Any) -> bool:
    """Whether a leaf should not wait for the end of the pass: hooks watch it, or it would hold two large gradients."""
    return leaf.hooks is not None or (leaf.spec.numel >= _LARGE and getattr(leaf.saved(), "_grad", None) is not None)


def _references(tensor: Tensor) -> int:
    return sys.getrefcount(tensor._storage)


_SOLE_OWNER = (lambda tensor: _references(tensor))(allocate(Spec.of((), dtypes.uint8)))


def _fills_storage_like(gradient: Tensor, spec: Spec) -> bool:
    same_order = gradient._spec is spec or (gradient._spec.is_contiguous and spec.is_contiguous)
    is_plain = same_order and not gradient._spec.flips
    return is_plain and gradient._storage.length == spec.numel * spec.dtype.itemsize


def accumulate(leaf: Node, pending: dict[Node, Any]) -> None:
    """Take the leaf's gradient out of `pending`, so that no caller's reference hides that its memory is free."""
    gradient, tensor, hooks = pending.pop(leaf), leaf.saved(), leaf.hooks
    if hooks is not None:
        (gradient,) = chain(leaf.name(), hooks.before, (hooks.filter(gradient),))
    if gradient is None or tensor is None or tensor._node is not leaf:
        return
    create_graph = thread.grad_enabled
    # A node's hooks are shown the gradient afterwards, so then the leaf cannot take it.
    shown = (gradient,) if hooks is not None and hooks.after else ()
    with _lock:
        if tensor._grad is not None:
            is_new = create_graph or tensor._grad._spec.prefix
            tensor._grad = tensor._grad + gradient if is_new else tensor._grad.add_(gradient)
        elif gradient._spec.prefix or tensor._spec.prefix:
            tensor._grad = gradient.clone()
        else:
            # Dropping the engine's own reference shows whether anything else can see this memory.
            gradient = gradient if create_graph else detached(gradient)
            spec = tensor._spec if tensor._spec.is_dense and not tensor._spec.flips else tensor._spec.new()
            is_ours = _references(gradient) == _SOLE_OWNER and gradient._storage.resizable()
            if is_ours and not create_graph and _fills_storage_like(gradient, spec):
                tensor._grad = gradient
            else:
                tensor._grad = allocate(spec).copy_(gradient)
    if hooks is not None:
        for hook in list(hooks.accumulated.values()):
            hook(tensor)
        chain(leaf.name(), hooks.after, (), shown)
