"""The parts of PyTorch that jittensor lacks, so that asking for one gives its name and what to use instead."""

from __future__ import annotations

_EAGER = "programs run eagerly, and are saved with `save(model.state_dict(), path)`"
_ONE_COPY = "`DistributedDataParallel` keeps a whole model in each process"
_HOOKS = "there are hooks on modules and tensors"
# Dotted paths below `torch`, each with everything below it -> advice.
FEATURES = {
    "export fx package onnx.export onnx.dynamo_export": _EAGER,
    "jit.trace jit.trace_module jit.save jit.load jit.freeze jit.optimize_for_inference": _EAGER,
    "utils.mobile_optimizer": _EAGER,
    "hub utils.model_zoo": "download the file, and use `load`",
    "utils.tensorboard": "the tensorboardX package has the same writer",
    "utils.cpp_extension": "`library` defines operators in Python",
    "utils.benchmark utils.flop_counter": "there is `profiler`",
    "distributed.fsdp distributed.tensor distributed.device_mesh distributed.pipelining distributed.rpc": _ONE_COPY,
    "distributed.checkpoint distributed.optim": _ONE_COPY,
    "ao nn.intrinsic nn.qat nn.quantizable nn.quantized": "there is `quantization.quantize_linear_layers`",
    "cuda.CUDAGraph cuda.graph cuda.graphs cuda.make_graphed_callables": "launch the operators directly",
    "overrides utils._python_dispatch": _HOOKS,
    "ByteStorage FloatStorage LongStorage": "there are `UntypedStorage` and `frombuffer`",
    "distributed.distributed_c10d": "its public names are in `distributed`",
    "distributed.algorithms": "there is `DistributedDataParallel.register_comm_hook`",
    "__config__ utils.collect_env": "`jittensor info` describes the installation",
    "cond while_loop": "use Python's `if` and `while`",
    "_C futures monitor mtia quasirandom from_file utils._pytree utils.data.datapipes": "",
}
_ADVICE = {path: advice for paths, advice in FEATURES.items() for path in paths.split()}


def explanation(path: str) -> str | None:
    """Why a dotted path such as `jittensor.fx` is not there, if it is a feature that PyTorch has."""
    feature = path.partition(".")[2]
    advice = next((_ADVICE[each] for each in _ADVICE if f"{feature}.".startswith(f"{each}.")), None)
    return None if advice is None else f"jittensor does not have torch.{feature}" + (advice and f": {advice}")


def no_attribute(module: str, name: str) -> AttributeError:
    """For a module's `__getattr__` to raise."""
    return AttributeError(explanation(f"{module}.{name}") or f"module {module!r} has no attribute {name!r}")
