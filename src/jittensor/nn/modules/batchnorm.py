"""Layers that normalise each channel over a batch."""

from __future__ import annotations

from typing import Any

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.nn import functional as F
from jittensor.nn import init
from jittensor.nn.modules.lazy import _LazyLayer
from jittensor.nn.modules.module import Module
from jittensor.nn.parameter import new_parameter

__all__ = [
    "BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "LazyBatchNorm1d", "LazyBatchNorm2d", "LazyBatchNorm3d",
    "SyncBatchNorm",
]  # fmt: skip


class _NormBase(Module):
    """A scale, a shift and running statistics for each channel."""

    _version = 2  # version 1 has no `num_batches_tracked`
    _ranks: tuple[int, ...] = ()
    _channel_dim = 1

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        shape = (num_features,)
        self.register_parameter("weight", new_parameter(shape, device, dtype, affine))
        self.register_parameter("bias", new_parameter(shape, device, dtype, affine and bias))
        buffers = (
            ("running_mean", shape, dtype),
            ("running_var", shape, dtype),
            ("num_batches_tracked", (), dtypes.int64),
        )
        for name, size, kind in buffers:
            self.register_buffer(name, aten.empty(size, dtype=kind, device=device) if track_running_stats else None)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        if self.track_running_stats:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        if self.weight is not None:
            init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim not in self._ranks:
            expected = " or ".join([f"{rank}D" for rank in self._ranks])
            raise ValueError(f"{type(self).__name__}: expected {expected} input (got {input.ndim}D input)")

    def _load_from_state_dict(self, state_dict: Any, prefix: str, local_metadata: Any, *args: Any) -> None:
        if local_metadata.get("version", 1) < 2 and (count := self.num_batches_tracked) is not None:
            state_dict.setdefault(
                prefix + "num_batches_tracked", aten.zeros((), dtype=count.dtype) if count.is_meta else count
            )
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *args)

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, {self._settings('eps momentum affine')}, bias={self.bias is not None}, "
            f"track_running_stats={self.track_running_stats}"
        )


class _BatchNorm(_NormBase):
    """Training uses the batch's statistics and updates running ones, which evaluation uses.

    With `momentum=None` the running statistics are the plain average of all batches.
    """

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        mean, var, momentum = self.running_mean, self.running_var, self.momentum or 0.0
        if self.training and not self.track_running_stats:
            mean = var = None
        elif self.training and self.num_batches_tracked is not None:
            self.num_batches_tracked.add_(1)
            if self.momentum is None:
                momentum = 1 / self.num_batches_tracked.item()
        return self._normalize(input, mean, var, momentum)

    def _normalize(self, input: Tensor, mean: Tensor | None, var: Tensor | None, momentum: float) -> Tensor:
        from_batch = self.training or (mean is None and var is None)
        return F.batch_norm(input, mean, var, self.weight, self.bias, from_batch, momentum, self.eps)


class BatchNorm1d(_BatchNorm):
    """Batch normalisation of (N, C) or (N, C, L)."""

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Batch normalisation of (N, C, H, W)."""

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """Batch normalisation of (N, C, D, H, W)."""

    _ranks = (5,)


class SyncBatchNorm(_BatchNorm):
    """Batch normalisation of (N, C, ...). In training, the batch is that of all ranks together."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: Any = None,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        self.process_group = process_group

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim < 2:
            raise ValueError(f"SyncBatchNorm: expected at least 2D input (got {input.ndim}D input)")

    def _normalize(self, input: Tensor, mean: Tensor | None, var: Tensor | None, momentum: float) -> Tensor:
        from jittensor.nn.parallel import _batch_norm

        if not self.training or (group := _batch_norm.group_to_join(self.process_group)) is None:
            return super()._normalize(input, mean, var, momentum)
        return _batch_norm.SyncBatchNorm.apply(input, self.weight, self.bias, mean, var, momentum, self.eps, group)

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: Any = None) -> Module:
        """Replace each batch norm in `module` with a `SyncBatchNorm` that has its tensors."""
        result = module
        if isinstance(module, _BatchNorm):
            settings = module.num_features, module.eps, module.momentum, module.affine, module.track_running_stats
            result = SyncBatchNorm(*settings, process_group, "meta").train(module.training)
            result._parameters.update(module._parameters)
            result._buffers.update(module._buffers)
        for name, child in module.named_children():
            result.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return result


class _LazyNormBase(_LazyLayer, _NormBase):
    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(0, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        if track_running_stats:
            self.num_batches_tracked.zero_()

    def _fit(self, input: Tensor) -> dict[str, tuple[int, ...]]:
        self._check_input_dim(input)
        self.num_features = input.shape[self._channel_dim]
        return dict.fromkeys(("weight", "bias", "running_mean", "running_var"), (self.num_features,))


class LazyBatchNorm1d(_LazyNormBase, BatchNorm1d):
    """`BatchNorm1d`, with the `num_features` of its first input."""

    cls_to_become = BatchNorm1d


class LazyBatchNorm2d(_LazyNormBase, BatchNorm2d):
    """`BatchNorm2d`, with the `num_features` of its first input."""

    cls_to_become = BatchNorm2d


class LazyBatchNorm3d(_LazyNormBase, BatchNorm3d):
    """`BatchNorm3d`, with the `num_features` of its first input."""

    cls_to_become = BatchNorm3d
