"""NVIDIA's driver, through `cuda.bindings`. Each method is one or two of its calls."""

from __future__ import annotations

from typing import Any

from cuda.bindings import driver as cu

from jittensor.codegen import loader
from jittensor.codegen.loader import Unit
from jittensor.runtime.cuda.interface import AcceleratorError, Properties

_SUCCESS = cu.CUresult.CUDA_SUCCESS
_OLDEST_VERSION = 13000


def _error(function: Any, status: Any) -> AcceleratorError:
    return AcceleratorError(f"CUDA error in {function.__name__}: {status.name}")


def _call(function: Any, *arguments: Any, tolerated: Any = None) -> Any:
    """The call's results without its status; None if that is the `tolerated` one."""
    status, *results = function(*arguments)
    if status == tolerated:
        return None
    if status != _SUCCESS:
        raise _error(function, status)
    return results[0] if len(results) == 1 else tuple(results)


class NvidiaDriver:
    is_emulated = False
    launch = staticmethod(cu.cuLaunchKernel)

    def __init__(self) -> None:
        _call(cu.cuInit, 0)
        if (version := _call(cu.cuDriverGetVersion)) < _OLDEST_VERSION:
            raise AcceleratorError(f"the driver supports CUDA {version // 1000}.{version % 1000 // 10}, not 13.0")
        self._contexts: dict[int, Any] = {}

    def device_count(self) -> int:
        return _call(cu.cuDeviceGetCount)

    def properties(self, index: int) -> Properties:
        device = _call(cu.cuDeviceGet, index)

        def attribute(name: str) -> int:
            return _call(cu.cuDeviceGetAttribute, cu.CUdevice_attribute[f"CU_DEVICE_ATTRIBUTE_{name}"], device)

        return Properties(
            _call(cu.cuDeviceGetName, 256, device).partition(b"\0")[0].decode(),
            attribute("COMPUTE_CAPABILITY_MAJOR"),
            attribute("COMPUTE_CAPABILITY_MINOR"),
            _call(cu.cuDeviceTotalMem, device),
            attribute("MULTIPROCESSOR_COUNT"),
            attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
            attribute("MAX_SHARED_MEMORY_PER_MULTIPROCESSOR"),
            attribute("MAX_THREADS_PER_MULTIPROCESSOR"),
            attribute("MAX_REGISTERS_PER_MULTIPROCESSOR"),
            attribute("L2_CACHE_SIZE"),
        )

    def _context(self, index: int) -> Any:
        # The primary context is the one that cuBLAS and other libraries use.
        if index not in self._contexts:
            self._contexts[index] = _call(cu.cuDevicePrimaryCtxRetain, _call(cu.cuDeviceGet, index))
        return self._contexts[index]

    def activate(self, index: int) -> None:
        # Not through `_call`: with several devices, every operator comes here.
        (status,) = cu.cuCtxSetCurrent(self._contexts.get(index) or self._context(index))
        if status:
            raise _error(cu.cuCtxSetCurrent, status)

    def can_reach(self, index: int, peer: int) -> bool:
        return bool(_call(cu.cuDeviceCanAccessPeer, _call(cu.cuDeviceGet, index), _call(cu.cuDeviceGet, peer)))

    def connect(self, index: int, peer: int) -> None:
        if self.can_reach(index, peer):
            # If this fails, it was done already or there are too many peers. Copies work either way.
            cu.cuCtxEnablePeerAccess(self._context(peer), 0)

    def synchronize(self) -> None:
        _call(cu.cuCtxSynchronize)

    def allocate(self, size: int) -> int:
        address = _call(cu.cuMemAlloc, size, tolerated=cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY)
        return 0 if address is None else int(address)

    def free(self, address: int) -> None:
        _call(cu.cuMemFree, address)

    def allocate_pinned(self, size: int) -> int:
        flags = cu.CU_MEMHOSTALLOC_PORTABLE | cu.CU_MEMHOSTALLOC_DEVICEMAP
        return _call(cu.cuMemHostAlloc, size, flags, tolerated=cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY) or 0

    def free_pinned(self, address: int) -> None:
        _call(cu.cuMemFreeHost, address)

    def is_pinned(self, address: int) -> bool:
        return self.device_at(address) is not None

    def device_at(self, address: int) -> int | None:
        ordinal = cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        return _call(cu.cuPointerGetAttribute, ordinal, address, tolerated=cu.CUresult.CUDA_ERROR_INVALID_VALUE)

    def memory_info(self) -> tuple[int, int]:
        return _call(cu.cuMemGetInfo)

    def copy(self, target: int, source: int, size: int, stream: int) -> None:
        _call(cu.cuMemcpyAsync, target, source, size, stream)

    def load(self, unit: Unit) -> Any:
        cubin, symbol = loader.precompile(unit)
        return _call(cu.cuModuleGetFunction, _call(cu.cuModuleLoadData, cubin), symbol.encode())

    def allow_shared_memory(self, kernel: Any, size: int) -> None:
        limit = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        _call(cu.cuFuncSetAttribute, kernel, limit, size)

    def create_stream(self, priority: int) -> int:
        return int(_call(cu.cuStreamCreateWithPriority, cu.CUstream_flags.CU_STREAM_NON_BLOCKING.value, priority))

    def stream_is_done(self, stream: int) -> bool:
        return _call(cu.cuStreamQuery, stream, tolerated=cu.CUresult.CUDA_ERROR_NOT_READY) is not None

    def synchronize_stream(self, stream: int) -> None:
        _call(cu.cuStreamSynchronize, stream)

    def wait_for_event(self, stream: int, event: int) -> None:
        _call(cu.cuStreamWaitEvent, stream, event, 0)

    def begin_capture(self, stream: int) -> None:
        # In the global mode, an allocation by any other thread would spoil the capture.
        _call(cu.cuStreamBeginCapture, stream, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)

    def last_captured(self, stream: int) -> Any:
        status, _, _, nodes, _, _ = _call(cu.cuStreamGetCaptureInfo, stream)
        if status != cu.CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_ACTIVE or len(nodes) != 1:
            raise AcceleratorError(f"CUDA error in cuStreamGetCaptureInfo: {status.name}")
        return nodes[0]

    def end_capture(self, stream: int) -> Any:
        return _call(cu.cuStreamEndCapture, stream)

    def instantiate(self, graph: Any) -> Any:
        return _call(cu.cuGraphInstantiate, graph, 0)

    def update_kernel(
        self, executable: Any, node: Any, kernel: Any, blocks: int, threads: int, shared_bytes: int, parameters: int
    ) -> None:
        given = cu.CUDA_KERNEL_NODE_PARAMS()
        given.func, given.sharedMemBytes, given.kernelParams = kernel, shared_bytes, parameters
        given.gridDimX, given.gridDimY, given.gridDimZ = blocks, 1, 1
        given.blockDimX, given.blockDimY, given.blockDimZ = threads, 1, 1
        _call(cu.cuGraphExecKernelNodeSetParams, executable, node, given)

    def launch_graph(self, executable: Any, stream: int) -> None:
        _call(cu.cuGraphLaunch, executable, stream)

    def destroy_graph(self, graph: Any) -> None:
        _call(cu.cuGraphDestroy, graph)

    def destroy_executable(self, executable: Any) -> None:
        _call(cu.cuGraphExecDestroy, executable)

    def create_event(self, is_timed: bool, blocks_host: bool) -> int:
        flags = 0 if is_timed else cu.CUevent_flags.CU_EVENT_DISABLE_TIMING.value
        return int(_call(cu.cuEventCreate, flags | cu.CUevent_flags.CU_EVENT_BLOCKING_SYNC.value * blocks_host))

    def record_event(self, event: int, stream: int) -> None:
        _call(cu.cuEventRecord, event, stream)

    def event_is_done(self, event: int) -> bool:
        return _call(cu.cuEventQuery, event, tolerated=cu.CUresult.CUDA_ERROR_NOT_READY) is not None

    def synchronize_event(self, event: int) -> None:
        _call(cu.cuEventSynchronize, event)

    def elapsed_milliseconds(self, start: int, end: int) -> float:
        return _call(cu.cuEventElapsedTime, start, end)

    def destroy_event(self, event: int) -> None:
        _call(cu.cuEventDestroy, event)
