"""Links a unit's LLVM modules, optimises them and emits object code for the CPU."""

from __future__ import annotations

import functools
import sys
from typing import Any

import llvmlite.binding as llvm
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError

from jittensor.codegen import arithmetic, entry, host, target  # noqa: F401 (host registers primitives)
from jittensor.codegen.loader import Unit

# All that object code may refer to. Anything else could be missing from a process that never imports Numba.
_ALLOWED_SYMBOLS = {
    *(name + suffix for name in (*arithmetic.LIBM.values(), "ldexp", "sqrt", "exp10") for suffix in ("", "f")),
    *("aligned_alloc", "clock_gettime", "free", "sched_yield"),
    *("PyBytes_AsString", "PyComplex_ImagAsDouble", "PyComplex_RealAsDouble", "PyErr_BadArgument", "PyErr_NoMemory"),
    *("PyErr_Occurred", "PyEval_RestoreThread", "PyEval_SaveThread", "PyFloat_AsDouble", "PyLong_FromLongLong"),
    *("PyLong_AsUnsignedLongLongMask", "PyObject_IsTrue", "PyThread_acquire_lock", "PyThread_allocate_lock"),
    *("PyThread_free_lock", "PyThread_release_lock", "PyThread_start_new_thread", "Py_IncRef"),
}


@functools.cache
def _target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # On Intel processors LLVM would otherwise keep to half of each AVX-512 register.
    features = target.CPU_FEATURES + (",-prefer-256-bit" if target.has("avx512f") else "")
    return llvm.Target.from_triple(target.TRIPLE).create_target_machine(
        cpu=target.CPU_NAME, features=features, opt=2, reloc="static", codemodel="jitdefault", jit=True
    )


def _link(texts: list[str], symbol: str, context: Any) -> Any:
    module, *others = [llvm.parse_assembly(text, context) for text in texts]
    for each in (module, *others):
        each.triple, each.data_layout = target.TRIPLE, str(_target_machine().target_data)
    for other in others:
        module.link_in(other)
    for function in module.functions:
        if function.name != symbol and not function.is_declaration:
            function.linkage = "internal"
    module.verify()
    return module


def _optimise(module: Any) -> None:
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = options.slp_vectorization = True
    # Loops marked `unroll` are still unrolled. Unrolling the others too costs much compile time for little speed.
    options.loop_unrolling = False
    builder = llvm.create_pass_builder(_target_machine(), options)
    builder.getModulePassManager().run(module, builder)


def compile_unit(unit: Unit, symbol: str, debug: str) -> bytes:
    """Object code that defines `symbol`. `debug` may name "ir" and "asm", to print them."""
    name = unit.function.__name__
    try:
        with global_compiler_lock:
            texts = entry.modules(unit, symbol)
    except NumbaError as error:
        raise TypeError(f"cannot compile {name}: {error}") from None
    context = llvm.create_context()
    with _link(texts, symbol, context) as module:
        _optimise(module)
        needed = {each.name for each in module.functions if each.is_declaration and not each.name.startswith("llvm.")}
        if unknown := needed - _ALLOWED_SYMBOLS:
            raise TypeError(f"cannot compile {name}: it needs {sorted(unknown)}, which kernels may not call")
        if "ir" in debug:
            print(f"; {name}\n{module}", file=sys.stderr)
        if "asm" in debug:
            print(f"# {name}\n{_target_machine().emit_assembly(module.clone())}", file=sys.stderr)
        return bytes(_target_machine().emit_object(module))
