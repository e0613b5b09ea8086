from __future__ import annotations

from contextlib import ContextDecorator


class check_sparse_tensor_invariants(ContextDecorator):
    """PyTorch's switch, as a context, a decorator or static methods. Constructors check whatever it says."""

    _is_enabled = False

    def __init__(self, enable: bool = True) -> None:
        self.state = enable
        self._outer: list[bool] = []

    @staticmethod
    def is_enabled() -> bool:
        return check_sparse_tensor_invariants._is_enabled

    @staticmethod
    def enable() -> None:
        check_sparse_tensor_invariants._is_enabled = True

    @staticmethod
    def disable() -> None:
        check_sparse_tensor_invariants._is_enabled = False

    def __enter__(self) -> None:
        self._outer.append(self.is_enabled())
        check_sparse_tensor_invariants._is_enabled = self.state

    def __exit__(self, *exception: object) -> None:
        check_sparse_tensor_invariants._is_enabled = self._outer.pop()
