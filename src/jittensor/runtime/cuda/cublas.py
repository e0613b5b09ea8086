"""cuBLAS and cuBLASLt, through ctypes. Describing a product loads nothing; running the first one does.

Matrices are column-major here, as in the library. The names and numbers are those of cublas_api.h and cublasLt.h.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import threading
import weakref
from array import array
from collections.abc import Callable, Iterator
from ctypes import addressof, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p, sizeof
from typing import Any, NamedTuple

from jittensor.core import devices, dtypes
from jittensor.core.memory import OutOfMemoryError
from jittensor.runtime.cuda import launch, memory, session
from jittensor.runtime.cuda.interface import AcceleratorError
from jittensor.runtime.launch import Launch

# cudaDataType
DATA_TYPES = {
    dtypes.float32: 0, dtypes.float64: 1, dtypes.float16: 2, dtypes.complex64: 4, dtypes.complex128: 5,
    dtypes.bfloat16: 14,
}  # fmt: skip
STATUS_ALLOC_FAILED, STATUS_NOT_SUPPORTED = 3, 15
COMPUTE_32F, COMPUTE_64F = 68, 70
GEMM_DEFAULT = -1
MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16
MATMUL_DESC_TRANSA, MATMUL_DESC_TRANSB, MATMUL_DESC_EPILOGUE, MATMUL_DESC_BIAS_POINTER = 3, 4, 7, 8
MATMUL_PREF_MAX_WORKSPACE_BYTES, MATMUL_PREF_REDUCTION_SCHEME_MASK = 1, 3
MATMUL_PREF_MIN_ALIGNMENTS = (5, 6, 7, 8)
EPILOGUE_BIAS, REDUCTION_SCHEME_COMPUTE_TYPE = 4, 2

_LARGEST_INT = (1 << 31) - 1
# What the kernels that add a bias may assume of every address.
_ALIGNMENT = 16


def _gemm_parameters(size: Any, is_batched: bool) -> list[Any]:
    matrix = [c_void_p, c_int, size, *[c_int64] * is_batched]
    operation = [c_void_p, c_int, c_int, size, size, size]
    return [*operation, c_void_p, *matrix, *matrix, c_void_p, *matrix, *[size] * is_batched, c_int, c_int]


# Each returns a status.
PARAMETERS: dict[str, list[Any]] = {
    "cublasCreate_v2": [c_void_p],
    "cublasSetMathMode": [c_void_p, c_int],
    "cublasSetStream_v2": [c_void_p, c_void_p],
    "cublasSetWorkspace_v2": [c_void_p, c_void_p, c_size_t],
    "cublasGemmEx": _gemm_parameters(c_int, False),
    "cublasGemmEx_64": _gemm_parameters(c_int64, False),
    "cublasGemmStridedBatchedEx": _gemm_parameters(c_int, True),
    "cublasGemmStridedBatchedEx_64": _gemm_parameters(c_int64, True),
    "cublasLtMatmulDescCreate": [c_void_p, c_int, c_int],
    "cublasLtMatmulDescSetAttribute": [c_void_p, c_int, c_void_p, c_size_t],
    "cublasLtMatmulDescDestroy": [c_void_p],
    "cublasLtMatrixLayoutCreate": [c_void_p, c_int, c_uint64, c_uint64, c_int64],
    "cublasLtMatrixLayoutDestroy": [c_void_p],
    "cublasLtMatmulPreferenceCreate": [c_void_p],
    "cublasLtMatmulPreferenceSetAttribute": [c_void_p, c_int, c_void_p, c_size_t],
    "cublasLtMatmulPreferenceDestroy": [c_void_p],
    "cublasLtMatmulAlgoGetHeuristic": [*[c_void_p] * 7, c_int, c_void_p, c_void_p],
    "cublasLtMatmul": [*[c_void_p] * 14, c_size_t, c_void_p],
}


class HeuristicResult(ctypes.Structure):
    _fields_ = (
        ("algo", c_uint64 * 8),
        ("workspaceSize", c_size_t),
        ("state", c_int),
        ("wavesCount", ctypes.c_float),
        ("reserved", c_int * 4),
    )


def _open(name: str) -> Any:
    from cuda import pathfinder

    try:
        return ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib(name).abs_path)
    except pathfinder.DynamicLibNotFoundError as error:
        raise RuntimeError("matrix products on CUDA need cuBLAS: pip install 'jittensor[cuda]'") from error


@functools.cache
def _function(name: str) -> Callable[..., Any]:
    function = _open("cublasLt" if name.startswith("cublasLt") else "cublas")[name]
    is_text = name == "cublasGetStatusName"
    function.argtypes, function.restype = ([c_int], ctypes.c_char_p) if is_text else (PARAMETERS[name], c_int)
    return function


def _error(name: str, status: int) -> Exception:
    kind = OutOfMemoryError if status == STATUS_ALLOC_FAILED else AcceleratorError
    return kind(f"CUDA error in {name}: {_function('cublasGetStatusName')(status).decode()}")


def _call(name: str, *arguments: Any) -> None:
    if status := _function(name)(*arguments):
        raise _error(name, status)


def _create(name: str, *arguments: Any) -> int:
    created = c_void_p()
    _call(name, addressof(created), *arguments)
    return created.value or 0


# Those of threads that have ended. They are kept, since destroying one waits for the device.
_idle_handles: dict[devices.device, list[int]] = {}


class _Handle:
    """One thread's handle for one device, with the stream and workspace that it was last given."""

    def __init__(self, device: devices.device) -> None:
        idle = _idle_handles.setdefault(device, [])
        try:
            self.pointer = idle.pop()
        except IndexError:
            self.pointer = self._new(device)
        weakref.finalize(self, idle.append, self.pointer)
        self.stream: session.Stream | None = None
        self.workspace = 0

    @staticmethod
    def _new(device: devices.device) -> int:
        try:
            pointer = _create("cublasCreate_v2")
        except (OutOfMemoryError, AcceleratorError):
            memory.cache_of(device).empty()  # the library allocates from the driver
            pointer = _create("cublasCreate_v2")
        _call("cublasSetMathMode", pointer, MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)
        return pointer

    def direct(self, stream: session.Stream, workspace: int, size: int) -> None:
        if stream is not self.stream:
            _call("cublasSetStream_v2", self.pointer, stream.handle)  # which forgets the workspace
            self.stream, self.workspace = stream, 0
        if workspace != self.workspace:
            _call("cublasSetWorkspace_v2", self.pointer, workspace, size)
            self.workspace = workspace


class _Handles(dict[devices.device, _Handle]):
    def __missing__(self, device: devices.device) -> _Handle:
        return self.setdefault(device, _Handle(device))


class _Thread(threading.local):
    def __init__(self) -> None:
        self.handles = _Handles()
        self.workspace = 0


_thread = _Thread()


@contextlib.contextmanager
def using_workspace(address: int) -> Iterator[None]:
    """Have this thread's products borrow none. Those in a graph run later, so whoever launches it must lend one."""
    try:
        _thread.workspace = address
        yield
    finally:
        _thread.workspace = 0


def _workspaces(stream: session.Stream, size: int) -> tuple[Callable[[], int], Callable[[int], Any]]:
    """How to take one and give it back. That can be at once: whoever takes it next queues behind this product."""
    if lent := _thread.workspace:
        return lambda: lent, lambda address: None
    bin = memory.cache_of(stream.device)[stream][size]
    return bin.take, bin.append


@functools.lru_cache(maxsize=64)
def _factor(value: complex, compute_type: int) -> bytes:
    """Alpha or beta in host memory. A real product reads only the first half."""
    return array("d" if compute_type == COMPUTE_64F else "f", (value.real, value.imag)).tobytes()


class Matrix(NamedTuple):
    dtype: dtypes.dtype
    is_transposed: bool
    leading: int
    batch_step: int


class Gemm:
    """`c = alpha * op(a) @ op(b) + beta * c`, `count` times. `c` is m x n, and no size is 0."""

    def __init__(self, device: devices.device, m: int, n: int, k: int, count: int, *matrices: Matrix) -> None:
        self.device, self.sizes, self.matrices = device, (m, n, k), matrices
        a, b, _ = matrices
        is_batched = count > 1
        is_huge = max(m, n, k, count, *[each.leading for each in matrices]) > _LARGEST_INT
        self.name = ("cublasGemmStridedBatchedEx" if is_batched else "cublasGemmEx") + "_64" * is_huge
        self.compute_type = COMPUTE_64F if a.dtype.to_real() is dtypes.float64 else COMPUTE_32F
        # The sizes that NVIDIA recommends.
        self.workspace_bytes = (32 if session.architecture(device) >= 90 else 4) << 20
        self._operation = (int(a.is_transposed), int(b.is_transposed), m, n, k)
        self._layouts = [(DATA_TYPES[x.dtype], x.leading, *[x.batch_step] * is_batched) for x in matrices]
        self._method = (*[count] * is_batched, self.compute_type, GEMM_DEFAULT)

    def run(self, a: int, b: int, c: int, alpha: complex, beta: complex) -> None:
        stream = session.enter(self.device).stream
        handle, (of_a, of_b, of_c), kind = _thread.handles[self.device], self._layouts, self.compute_type
        take, give_back = _workspaces(stream, self.workspace_bytes)
        workspace = take()
        try:
            handle.direct(stream, workspace, self.workspace_bytes)
            operands = (_factor(alpha, kind), a, *of_a, b, *of_b, _factor(beta, kind), c, *of_c)
            _call(self.name, handle.pointer, *self._operation, *operands, *self._method)
        finally:
            give_back(workspace)


def _set(kind: str, descriptor: int, attribute: int, value: Any) -> None:
    _call(f"cublasLt{kind}SetAttribute", descriptor, attribute, addressof(value), sizeof(value))


class _Recipe:
    """cuBLASLt's description of a product with a bias, and the algorithm that it recommends."""

    def __init__(self, gemm: Gemm) -> None:
        (m, n, k), (a, b, c) = gemm.sizes, gemm.matrices
        self.operation = self._own("MatmulDesc", gemm.compute_type, DATA_TYPES[dtypes.compute_type(c.dtype)])
        _set("MatmulDesc", self.operation, MATMUL_DESC_TRANSA, c_int(a.is_transposed))
        _set("MatmulDesc", self.operation, MATMUL_DESC_TRANSB, c_int(b.is_transposed))
        _set("MatmulDesc", self.operation, MATMUL_DESC_EPILOGUE, c_uint32(EPILOGUE_BIAS))
        self.layouts = [
            self._own("MatrixLayout", DATA_TYPES[x.dtype], *(shape[::-1] if x.is_transposed else shape), x.leading)
            for x, shape in ((a, (m, k)), (b, (k, n)), (c, (m, n)))
        ]
        self.preference = self._own("MatmulPreference")
        prefer = functools.partial(_set, "MatmulPreference", self.preference)
        prefer(MATMUL_PREF_MAX_WORKSPACE_BYTES, c_uint64(gemm.workspace_bytes))
        prefer(MATMUL_PREF_REDUCTION_SCHEME_MASK, c_uint32(REDUCTION_SCHEME_COMPUTE_TYPE))
        for attribute in MATMUL_PREF_MIN_ALIGNMENTS:
            prefer(attribute, c_uint32(_ALIGNMENT))
        self.choice, self.bias, self.is_usable = HeuristicResult(), 0, False

    def _own(self, kind: str, *arguments: int) -> int:
        descriptor = _create(f"cublasLt{kind}Create", *arguments)
        weakref.finalize(self, _function(f"cublasLt{kind}Destroy"), descriptor).atexit = False
        return descriptor

    def use_bias(self, address: int) -> None:
        if address != self.bias:
            _set("MatmulDesc", self.operation, MATMUL_DESC_BIAS_POINTER, c_void_p(address))
            self.bias = address

    def choose(self, handle: int, bias: int) -> None:
        # The heuristic reads the alignment off this address, and its choice must also suit later ones.
        self.use_bias(bias | _ALIGNMENT)
        found, descriptors = c_int(), (self.operation, *self.layouts, self.layouts[2], self.preference)
        ask = _function("cublasLtMatmulAlgoGetHeuristic")
        status = ask(handle, *descriptors, 1, addressof(self.choice), addressof(found))
        self.is_usable = not status and found.value > 0 and not self.choice.state


class BiasedGemm:
    """One real product, with a vector added to each column of `c` by the same kernel.

    Where cuBLASLt has no such kernel for the sizes or addresses, `repeat_bias(c, bias)` precedes a plain product.
    """

    def __init__(self, gemm: Gemm, repeat_bias: Launch) -> None:
        self.gemm, self._repeat_bias = gemm, functools.cache(lambda: launch.bind(repeat_bias)[0])
        self._one, self._zero = _factor(1, gemm.compute_type), _factor(0, gemm.compute_type)
        self.fallbacks = [repeat_bias]  # for the warm-up command to compile
        self.workspace_bytes = gemm.workspace_bytes
        self._recipe: _Recipe | None = None
        # The bias's address is part of the recipe, which threads share.
        self._lock = threading.Lock()

    def run(self, a: int, b: int, c: int, bias: int) -> None:
        context = session.enter(self.gemm.device)
        if (a | b | c | bias) % _ALIGNMENT or not self._run_fused(context.stream, a, b, c, bias):
            self._repeat_bias()(context, c, bias)
            self.gemm.run(a, b, c, 1, 1)

    def _run_fused(self, stream: session.Stream, a: int, b: int, c: int, bias: int) -> bool:
        device, size = self.gemm.device, self.gemm.workspace_bytes
        handle = _thread.handles[device].pointer  # a cuBLAS handle also serves as one of cuBLASLt
        with self._lock:
            if (recipe := self._recipe) is None:
                recipe = self._recipe = _Recipe(self.gemm)
                recipe.choose(handle, bias)
            if not recipe.is_usable:
                return False
            recipe.use_bias(bias)
            of_a, of_b, of_c = recipe.layouts
            operands = (self._one, a, of_a, b, of_b, self._zero, c, of_c, c, of_c)
            take, give_back = _workspaces(stream, size)
            workspace = take()
            try:
                method = (addressof(recipe.choice), workspace, size, stream.handle)
                status = _function("cublasLtMatmul")(handle, recipe.operation, *operands, *method)
            finally:
                give_back(workspace)
            if status not in (0, STATUS_NOT_SUPPORTED):
                raise _error("cublasLtMatmul", status)
            recipe.is_usable = not status
            return not status
