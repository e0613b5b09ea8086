"""The names in the `jittensor` namespace. Each is looked up when it is first used."""

from __future__ import annotations

import importlib
from typing import Any

from jittensor.api.operators import offered
from jittensor.core import dtypes
from jittensor.dispatch.binding import bind_function

SUBMODULES = (
    "autograd", "cuda", "fft", "linalg", "masked", "nested", "nn", "ops", "optim", "quantization", "return_types",
    "serialization", "signal", "sparse", "special", "utils",
    "amp", "compiler", "display", "distributed", "distributions", "func", "library", "profiler",
    "accelerator", "backends", "cpu", "functional", "jit", "multiprocessing", "random", "testing", "torch_version",
    "types", "version", "_utils",
)  # fmt: skip
# Module -> the names taken from it. These come before operators of the same name.
EXPORTS = {
    "math": "e inf nan pi",
    "jittensor.version": "__version__",
    "jittensor.core.dtypes": "dtype",
    "jittensor.core.devices": (
        "device layout memory_format strided sparse_coo sparse_csr sparse_csc sparse_bsr sparse_bsc jagged "
        "contiguous_format preserve_format channels_last channels_last_3d"
    ),
    "jittensor.core.memory": "OutOfMemoryError",
    "jittensor.core.promotion": "can_cast promote_types",
    "jittensor.core.random": "Generator default_generator",
    "jittensor.core.shapes": "Size",
    "jittensor.core.state": "get_default_dtype set_default_dtype",
    "jittensor.core.storage": "UntypedStorage",
    "jittensor.core.tensor": "Tensor",
    "jittensor.runtime.cuda.interface": "AcceleratorError",
    "jittensor.runtime.threads": "get_num_threads",
    "jittensor.autograd.anomaly": "is_anomaly_check_nan_enabled is_anomaly_enabled set_anomaly_enabled",
    "jittensor.autograd.grad_mode": (
        "enable_grad inference_mode is_grad_enabled is_inference_mode_enabled no_grad set_grad_enabled"
    ),
    "jittensor.kernels.quantized.parts": (
        "per_channel_affine per_channel_affine_float_qparams per_channel_symmetric per_tensor_affine "
        "per_tensor_symmetric qscheme"
    ),
    "jittensor.api.construction": "as_tensor asarray frombuffer tensor",
    "jittensor.api.typed": (
        "BFloat16Tensor BoolTensor ByteTensor CharTensor DoubleTensor FloatTensor HalfTensor IntTensor LongTensor "
        "ShortTensor set_default_tensor_type typename"
    ),
    "jittensor.api.default_device": "get_default_device set_default_device",
    "jittensor.api.storages": "TypedStorage is_storage",
    "jittensor.api.contractions": "cdist chain_matmul einsum tensordot",
    "jittensor.api.decompositions": "lobpcg lu pca_lowrank svd_lowrank",
    "jittensor.api.grids": "_segment_reduce block_diag cartesian_prod meshgrid segment_reduce unravel_index",
    "jittensor.api.sparse": (
        "sparse_bsc_tensor sparse_bsr_tensor sparse_compressed_tensor sparse_coo_tensor sparse_csc_tensor "
        "sparse_csr_tensor dsmm hsmm saddmm spmm"
    ),
    "jittensor.api.spectra": "istft stft",
    "jittensor.api.uniques": "unique unique_consecutive",
    "jittensor.api.dlpack": "from_dlpack to_dlpack",
    "jittensor.api.functions": (
        "_assert _check "
        "atleast_1d atleast_2d atleast_3d broadcast_shapes broadcast_tensors detach_ get_device get_device_module "
        "get_rng_state newaxis "
        "initial_seed is_complex is_floating_point is_tensor manual_seed numel seed set_num_threads set_rng_state split"
    ),
    "jittensor.api.indexing": "nonzero",
    "jittensor.serialization": "load save",
    "jittensor.amp": "GradScaler autocast",
    "jittensor.amp._state": (
        "autocast_decrement_nesting autocast_increment_nesting clear_autocast_cache get_autocast_cpu_dtype "
        "get_autocast_dtype get_autocast_gpu_dtype is_autocast_cache_enabled is_autocast_cpu_enabled "
        "is_autocast_enabled set_autocast_cache_enabled set_autocast_cpu_dtype set_autocast_cpu_enabled "
        "set_autocast_dtype set_autocast_enabled set_autocast_gpu_dtype"
    ),
    "jittensor.compatibility.settings": (
        "_dynamo _functorch _inductor _logging mps onnx xpu are_deterministic_algorithms_enabled "
        "get_deterministic_debug_mode get_float32_matmul_precision get_num_interop_threads "
        "is_deterministic_algorithms_warn_only_enabled is_warn_always_enabled set_deterministic_debug_mode "
        "set_float32_matmul_precision set_flush_denormal set_num_interop_threads set_warn_always "
        "use_deterministic_algorithms"
    ),
    "jittensor.compiler": "compile",
    "jittensor.func": "vmap",
    "jittensor.api.limits": "finfo iinfo",
    "jittensor.api.norm": "norm",
    "jittensor.api.numpy_exchange": "from_numpy",
    "jittensor.api.printing": "set_printoptions",
}
DTYPES = dtypes.BY_NAME | dtypes.ALIASES
MODULE_OF = {name: module for module, names in EXPORTS.items() for name in names.split()}
FUNCTIONS = frozenset(offered("function")) - MODULE_OF.keys()


def names() -> list[str]:
    return sorted({*SUBMODULES, *MODULE_OF, *DTYPES, *FUNCTIONS})


def look_up(name: str) -> Any:
    if name in SUBMODULES:
        return importlib.import_module(f"jittensor.{name}")
    if name in MODULE_OF:
        return getattr(importlib.import_module(MODULE_OF[name]), name)
    if name in DTYPES:
        return DTYPES[name]
    if name in FUNCTIONS:
        return bind_function(name, "function")
    from jittensor.api.missing import no_attribute

    raise no_attribute("jittensor", name)
