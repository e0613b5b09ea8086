"""What `compile` makes of a module."""

from __future__ import annotations

from typing import Any

from jittensor.compiler._function import Compiled
from jittensor.nn.modules.module import Module


class OptimizedModule(Module):
    """As in PyTorch, the original is its child `_orig_mod`, and the original's attributes are its own."""

    _orig_mod: Module

    def __init__(self, module: Module, fullgraph: bool) -> None:
        super().__init__()
        self._orig_mod = module
        vars(self).update(training=module.training, _compiled=Compiled(module, fullgraph))

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._compiled(*args, **kwargs)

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
        return len(self._orig_mod)  # type: ignore[arg-type]

    def __bool__(self) -> bool:
        return bool(self._orig_mod)
