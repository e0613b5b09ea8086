"""Training one model in several processes, each on its own share of a batch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from jittensor.api.construction import tensor
from jittensor.core import devices
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch.tracing import tracer
from jittensor.distributed._buckets import GradBucket
from jittensor.distributed._constants import ReduceOp
from jittensor.distributed._groups import ProcessGroup, member_of
from jittensor.distributed._reductions import start_reduce
from jittensor.nn.modules.module import Module
from jittensor.nn.modules.sparse import Embedding, EmbeddingBag
from jittensor.nn.parallel._reducer import NAME, Reducer
from jittensor.nn.parallel._replicas import check_alike, copy_from
from jittensor.nn.parallel.data_parallel import _moved
from jittensor.nn.parameter import is_lazy

__all__ = ["DistributedDataParallel"]

_MIB = 1 << 20
_DEFAULT_BUCKETS_MB = (1, 25)  # a small first one starts the traffic early


class DistributedDataParallel(Module):
    """Starts `module` from the first rank's values, and has each backward pass average the ranks' gradients.

    Unused parameters are always found, at no cost, whatever `find_unused_parameters` says.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        dim: int = 0,
        broadcast_buffers: bool | None = None,
        init_sync: bool = True,
        process_group: ProcessGroup | None = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
        delay_all_reduce_named_params: Any = None,
        param_to_hook_all_reduce: Any = None,
        mixed_precision: Any = None,
        device_mesh: Any = None,
        skip_all_reduce_unused_params: bool = False,
        bucket_cap_mb_list: Sequence[float] | None = None,
        batched_grad_copy: bool = False,
        forward_sync_buffers: bool | None = None,
    ) -> None:
        super().__init__()
        for option, value in (("mixed_precision", mixed_precision), ("device_mesh", device_mesh)):
            if value is not None:
                raise NotImplementedError(f"{NAME}: {option} is not supported")
        self.module, self.dim, self.process_group = module, dim, member_of(NAME, process_group)
        self.parameters_to_ignore = set(getattr(module, "_ddp_params_and_buffers_to_ignore", ()))
        if any(map(is_lazy, module.parameters())):
            raise RuntimeError(f"{NAME}: the module has uninitialized parameters; run a forward pass first")
        sizes = bucket_cap_mb_list or (_DEFAULT_BUCKETS_MB if bucket_cap_mb is None else [bucket_cap_mb])
        if not all(0 <= size < 1 << 40 for size in sizes):
            raise ValueError(f"{NAME}: the sizes of buckets must be numbers of megabytes, got {list(sizes)}")
        self._capacities = [int(size * _MIB) for size in sizes]
        self.bucket_bytes_cap = self._capacities[-1]
        self.find_unused_parameters, self.static_graph = find_unused_parameters, static_graph
        self.gradient_as_bucket_view = gradient_as_bucket_view
        self._shares_buffers = broadcast_buffers is None or bool(broadcast_buffers)
        self.forward_sync_buffers = self._shares_buffers if forward_sync_buffers is None else forward_sync_buffers
        self.require_backward_grad_sync = self.require_forward_param_sync = True
        self._before_forward: Callable[[], object] | None = None
        if init_sync:
            buffers = self._shared_buffers() if self._shares_buffers or self.forward_sync_buffers else {}
            settings = {"bucket sizes": list(sizes), "forward_sync_buffers": self.forward_sync_buffers}
            check_alike(self.process_group, self._shared_parameters() | buffers, settings)
        self._build_reducer()
        self._choose_device(device_ids, output_device)
        if init_sync:
            self._copy_state_from(0)

    @property
    def broadcast_buffers(self) -> bool:
        return self.forward_sync_buffers

    @broadcast_buffers.setter
    def broadcast_buffers(self, value: bool) -> None:
        self.forward_sync_buffers = value

    def _choose_device(self, device_ids: Sequence[Any] | None, output_device: Any) -> None:
        places = {each.device for each in self._reducer.parameters}
        self.device = self._reducer.parameters[0].device
        self.device_type, self.is_multi_device_module = self.device.type, len(places) > 1
        self.device_ids = self.output_device = None
        if not device_ids and output_device is None:
            return
        if self.device is devices.CPU or len(places) > 1 or len(device_ids or ()) > 1:
            raise ValueError(
                f"{NAME}: device_ids and output_device name the one GPU that the module is on, but they are "
                f"{device_ids} and {output_device}, and its parameters are on {sorted(map(str, places))}"
            )
        if device_ids:
            self.device_ids = [devices.placement(devices.device(device_ids[0])).index]
            self.output_device = self.device_ids[0] if output_device is None else output_device

    def _shared_parameters(self) -> dict[str, Tensor]:
        return {name: each for name, each in self.module.named_parameters() if name not in self.parameters_to_ignore}

    def _shared_buffers(self) -> dict[str, Tensor]:
        return {name: each for name, each in self.module.named_buffers() if name not in self.parameters_to_ignore}

    def _build_reducer(self) -> None:
        parameters = self._shared_parameters()
        trainable = {name: each for name, each in parameters.items() if each.requires_grad}
        if not trainable:
            raise RuntimeError(f"{NAME} is not needed when a module has no parameter that requires a gradient")
        sparse = [m.weight for m in self.module.modules() if isinstance(m, Embedding | EmbeddingBag) and m.sparse]
        self._frozen = [each for each in parameters.values() if not each.requires_grad]
        self._has_buffers = bool(self._shared_buffers())
        self._reducer = Reducer(
            trainable, sparse, self.process_group, self._capacities, self.gradient_as_bucket_view, self.static_graph
        )

    def _follow_thawed_parameters(self) -> None:
        """Otherwise each rank would train them alone."""
        if any(each.requires_grad for each in self._frozen):
            old = self._reducer
            self._build_reducer()
            self._reducer.hook, self._reducer.divisor = old.hook, old.divisor

    def _copy_state_from(self, root: int) -> None:
        buffers = self._shared_buffers() if self._shares_buffers else {}
        copy_from(NAME, self.process_group, root, (self._shared_parameters() | buffers).values())

    def will_sync_module_buffers(self) -> bool:
        return self.require_forward_param_sync and self.forward_sync_buffers and self._has_buffers

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if found := tracer():
            found.give_up(f"{NAME} must run at each call; compile it, or the module inside it, on its own")
        self._follow_thawed_parameters()
        reduces = thread.grad_enabled and self.require_backward_grad_sync
        if self._before_forward is not None:
            self._before_forward()
        elif self.will_sync_module_buffers():
            self._sync_buffers(0)
        if self.device_ids:
            inputs, kwargs = _moved((inputs, kwargs), devices.device("cuda", self.device_ids[0]))
        output = self.module(*inputs, **kwargs)
        self.require_forward_param_sync = reduces
        self._reducer.is_armed |= reduces
        return output

    def _sync_buffers(self, root: int) -> None:
        copy_from(f"{NAME}.forward", self.process_group, root, self._shared_buffers().values())

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """The gradients of forward passes made within stay on this rank, until the next that is averaged."""
        previous, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = previous

    def register_comm_hook(self, state: Any, hook: Callable[[Any, GradBucket], Any]) -> None:
        """Reduce each bucket with `hook(state, bucket)`, which returns a future of the averaged buffer."""
        if not callable(hook):
            raise TypeError(f"register_comm_hook: the hook must be callable, not {type(hook).__name__}")
        if self._reducer.hook is not None:
            raise RuntimeError("register_comm_hook: it can be called only once")
        self._reducer.hook = partial(hook, state)

    @contextmanager
    def join(
        self, divide_by_initial_world_size: bool = True, enable: bool = True, throw_on_early_termination: bool = False
    ) -> Iterator[None]:
        """Train on uneven inputs. A rank that runs out gives zeros; at the end, all take the last rank's model."""
        if not enable:
            yield
            return
        group, last = self.process_group, 0

        def meet(is_active: bool = True) -> tuple[bool, bool]:
            """Whether any rank makes another forward pass, and whether its gradients will be averaged."""
            nonlocal last
            plan = [thread.grad_enabled and self.require_backward_grad_sync, self.will_sync_module_buffers()]
            flags = [rank == group.rank() for rank in range(group.size())] + plan
            counts = tensor([int(is_active and flag) for flag in flags], device=devices.CPU)
            start_reduce(f"{NAME}.join", group, counts, ReduceOp.SUM).wait()
            *activity, reduces, syncs_buffers = counts.tolist()
            active = [rank for rank, count in enumerate(activity) if count]
            if throw_on_early_termination and 0 < len(active) < group.size():
                raise RuntimeError(f"{NAME}.join: at least one rank has exhausted its inputs")
            if active:
                last = active[-1]
                self._reducer.divisor = group.size() if divide_by_initial_world_size else len(active)
            if syncs_buffers:
                self._sync_buffers(active[0])
            return bool(active), bool(reduces)

        self._before_forward = meet
        try:
            yield
            while (news := meet(False))[0]:
                if news[1]:
                    self._reducer.finish(is_shadow=True)
                    self._reducer.reset()
            self._copy_state_from(last)
            self.require_forward_param_sync = True
        finally:
            self._before_forward, self._reducer.divisor = None, group.size()

    @staticmethod
    def _set_params_and_buffers_to_ignore_for_model(module: Module, params_and_buffers_to_ignore: Any) -> None:
        module._ddp_params_and_buffers_to_ignore = params_and_buffers_to_ignore

    def _set_static_graph(self) -> None:
        hook, self.static_graph = self._reducer.hook, True
        self._build_reducer()
        self._reducer.hook = hook

    def __getstate__(self) -> dict[str, Any]:
        if self.process_group is not member_of(NAME, None):
            raise RuntimeError(f"{NAME}: only one on the default group can be pickled or copied; use its `module`")
        return super().__getstate__() | dict.fromkeys(("process_group", "_reducer", "_frozen", "_before_forward"))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.process_group = member_of(NAME, None)
        self._build_reducer()
