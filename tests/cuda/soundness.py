"""What a CUDA kernel must be like once it is compiled for a real device."""

import ast
import functools
import importlib
import json
from pathlib import Path
from types import FunctionType

from jittensor.cli.cuda import units_for
from jittensor.codegen import cache, fingerprint, loader
from jittensor.codegen import vocabulary as common_words
from jittensor.codegen.cuda import abi, device, vocabulary
from jittensor.codegen.signature import regions
from jittensor.core import dtypes, state
from jittensor.dispatch import catalog

# Kernels, or functions given to kernels, that compute in float64 on purpose.
NEEDS_FLOAT64 = {
    "optim.steps._adam_corrections": "powers of the betas, once for each tensor",
    "optim.steps._adagrad_rates": "the decayed learning rate, once for each tensor",
    "amp.portable._update_scale": "one product, rounded as PyTorch rounds it",
    "pointwise.unary.sin": "libdevice reduces a huge argument in float64",
    "pointwise.unary.cos": "libdevice reduces a huge argument in float64",
    "pointwise.trigonometry.tan": "libdevice reduces a huge argument in float64",
    "creation.portable._arange": "a float32 range is the float64 one, rounded",
    "creation.portable._linspace": "a float32 range is the float64 one, rounded",
    "creation.portable._logspace": "a float32 range is the float64 one, rounded",
    **dict.fromkeys(
        [f"special.bessel.{name}" for name in ("airy_ai", "first_kind", "second_kind", "spherical_j0")],
        "they take sines and cosines",
    ),
    **dict.fromkeys(
        [f"special.incomplete_gamma.{name}" for name in ("density", "lower", "upper")]
        + ["special.planners._polygamma", "special.zeta.zeta", "special.gamma.multivariate_lgamma"]
        + ["special.polynomials.by_recurrence", "special.polynomials.chebyshev"],
        "long sums and recurrences would lose float32's last digits",
    ),
    **dict.fromkeys(
        ["random.rejection._draw_one", "random.pathwise.gamma_slope", "random.pathwise.dirichlet_slope"],
        "differences of large logarithms would cancel in float32",
    ),
    "resample.bands._to_fixed_point": "the weights for bytes are rounded from float64 ones, once for each axis",
}
# Kernels in the portable form that no CUDA planner launches.
CPU_ONLY = {
    "arrange.portable._run_ends",
    "index.portable._accumulate",
    "index.portable._count_block",
    "index.selections._check_block",
    "loss.portable._reduce",
    "matmul.complex_products._complex_dots",
    "matmul.complex_products._expand_element",
    "matmul.complex_products._scale_element",
    "matmul.small._multiply_small",
    "random.portable._running_totals",
    "random.portable._shuffle",
    "random.portable._speeds",
}

# The functions in the kernels that this process has found sound, or not, in a variant without float64 operands.
inspected = set()


def name_of(function):
    return f"{str(function.__module__).removeprefix('jittensor.kernels.')}.{function.__name__}"


def functions_of(unit):
    constants = [node[1] for node in abi.leaves(unit.signature) if node[0] == "constant"]
    return [unit.function, *[part for each in filter(callable, constants) for part in parts_of(each)]]


def parts_of(function):
    """Of a fused function, those of its operators."""
    return [term.function for term in function.terms] if hasattr(function, "terms") else [function]


def names(unit):
    return [name_of(each) for each in functions_of(unit)]


def operand_types(unit):
    return {node[1] for node in abi.leaves(unit.signature) if node[0] == "address"}


def is_double(unit):
    """Whether it is a variant for float64 tensors, rather than a kernel that every dtype needs."""
    is_needed_anyway = name_of(unit.function) in NEEDS_FLOAT64
    return bool(operand_types(unit) & {dtypes.float64, dtypes.complex128}) and not is_needed_anyway


def retargeted(unit, architecture):
    """A real device has no checked mode."""
    return unit._replace(checked=False, gpu=unit.gpu._replace(architecture=architecture, emulated=False))


def figures_of(unit):
    """Kept in the compile cache, under the kernel's own key, so that each is compiled once by all the workers."""
    key = cache.digest(b"figures", loader.key_of(unit).encode())
    if (stored := cache.read(key)) is None:
        cache.write(key, stored := json.dumps(device.inspect(unit)).encode())
    return json.loads(stored)


@functools.cache
def problems(unit, architecture):
    figures, kinds = figures_of(retargeted(unit, architecture)), operand_types(unit)
    label = f"{' of '.join(names(unit))} on {sorted(kind.name for kind in kinds)} for sm_{architecture}"
    if is_double(unit):
        return []
    reached = [each for each in functions_of(unit) if isinstance(each, FunctionType)]
    for function in reached:  # grows as the walk goes on
        reached += [each for each in fingerprint._summary(function)[1] if each not in reached]
    inspected.update(map(name_of, reached))
    found = [f"{label} spills {figures['spills']} bytes"] if figures["spills"] else []
    is_single = any(kind.is_floating_point for kind in kinds)
    if is_single and figures["float64"] and not NEEDS_FLOAT64.keys() & names(unit):
        found.append(f"{label} has {figures['float64']} float64 instructions")
    return found


def check(units, calls, architectures, with_doubles):
    """Inspect some kernels, and those that real devices would take for some calls: their plans can differ."""
    found, default_dtype = set(), state.get_default_dtype()
    try:
        for architecture in architectures:
            planned = {unit for call in calls for unit in units_for(call, [architecture]) if unit.gpu}
            for unit in planned | {retargeted(each, architecture) for each in units}:
                found.update(problems(unit, architecture) if with_doubles or not is_double(unit) else ())
    finally:
        if state.get_default_dtype() is not default_dtype:
            state.set_default_dtype(default_dtype)
    assert not found, "\n".join(sorted(found))


def every_kernel():
    """Functions that are named in a launch that CUDA can run, take pointers in a CUDA module, or use a CUDA word."""
    words = {value for name, value in vars(vocabulary).items() if callable(value) and not hasattr(common_words, name)}
    found = set()
    for path in sorted(Path(catalog.KERNELS).rglob("*.py")):
        if path.stem.startswith(("cpu", "__")):
            continue
        parts = path.relative_to(catalog.KERNELS).with_suffix("").parts
        scope = vars(importlib.import_module(".".join(["jittensor.kernels", *parts])))
        functions = {name: value for name, value in scope.items() if isinstance(value, FunctionType)}
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("for_each", "launch_blocks"):
                named = [each.id for each in ast.walk(node.args[0]) if isinstance(each, ast.Name)]
                found.update(functions[name] for name in named if name in functions)
        for function in functions.values():
            is_own = function.__module__ == scope["__name__"] and "plan" not in function.__code__.co_varnames
            has_pointers = path.stem.startswith("cuda") and regions(function)
            if is_own and (has_pointers or any(functions.get(name) in words for name in function.__code__.co_names)):
                found.add(function)
    return set(map(name_of, found)) - CPU_ONLY
