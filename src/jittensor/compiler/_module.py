"""What `compile` makes of a module."""

from __future__ import annotations

import sys
from typing import Any

from jittensor.compiler._function import Compiled
from jittensor.dispatch.tracing import tracer
from jittensor.nn.modules.module import Module


class OptimizedModule(Module):
    """As in PyTorch, the original is its child `_orig_mod`, and the original's attributes are its own."""

    _orig_mod: Module

    def __init__(self, module: Module, fullgraph: bool) -> None:
        super().__init__()
        self._orig_mod = module
        vars(self).update(training=module.training, _compiled=Compiled(module, fullgraph))
        if isinstance(
            module, getattr(sys.modules.get("jittensor.nn.parallel.distributed"), "DistributedDataParallel", ())
        ):
            # Its own Python must run at each call, so the module inside it is compiled, in place.
            module.module.compile(fullgraph=fullgraph)
            vars(self).update(_compiled=None)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return (self._compiled or self._orig_mod)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if "_orig_mod" not in vars(self):
            return super().__getattr__(name)
        return getattr(self._orig_mod, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_orig_mod" or name in vars(self):
            super().__setattr__(name, value)
        if name == "training" or name not in vars(self):
            setattr(self._orig_mod, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._orig_mod, name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(self._orig_mod)})

    def __len__(self) -> int:
        return len(self._orig_mod)

    def __bool__(self) -> bool:
        return bool(self._orig_mod)


def refuse_disabled(function: Any, reason: str | None = None) -> None:
    if found := tracer():
        name = getattr(function, "__name__", type(function).__name__)
        found.give_up(f"it calls {name}, which is marked with compiler.disable" + f" ({reason})" * bool(reason))


class DisabledModule(OptimizedModule):
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        refuse_disabled(self._orig_mod)
        return self._orig_mod(*args, **kwargs)
