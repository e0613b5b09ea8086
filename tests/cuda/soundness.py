"""What a CUDA kernel must be like once it is compiled for a real device."""

import functools

from jittensor.codegen.cuda import abi, device
from jittensor.core import dtypes

# Kernels, or functions given to kernels, that compute in float64 on purpose.
NEEDS_FLOAT64 = {
    "pointwise.unary.sin": "libdevice reduces a huge argument in float64",
    "pointwise.unary.cos": "libdevice reduces a huge argument in float64",
    "creation.portable._arange": "a float32 range is the float64 one, rounded",
    "creation.portable._linspace": "a float32 range is the float64 one, rounded",
}


def names(unit):
    functions = [unit.function, *[node[1] for node in abi.leaves(unit.signature) if node[0] == "constant"]]
    return [
        f"{each.__module__.removeprefix('jittensor.kernels.')}.{each.__name__}" for each in functions if callable(each)
    ]


@functools.cache
def problems(unit, architecture):
    figures = device.inspect(unit._replace(gpu=unit.gpu._replace(architecture=architecture, emulated=False)))
    kinds = {node[1] for node in abi.leaves(unit.signature) if node[0] == "address"}
    label = f"{' of '.join(names(unit))} on {sorted(kind.name for kind in kinds)} for sm_{architecture}"
    if kinds & {dtypes.float64, dtypes.complex128}:
        return []
    found = [f"{label} spills {figures['spills']} bytes"] if figures["spills"] else []
    is_single = any(kind.is_floating_point for kind in kinds)
    if is_single and figures["float64"] and not NEEDS_FLOAT64.keys() & names(unit):
        found.append(f"{label} has {figures['float64']} float64 instructions")
    return found
