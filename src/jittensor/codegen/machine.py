"""Links a unit's LLVM modules, optimises them and emits object code for the CPU."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError

from jittensor.codegen import arithmetic, entry, host, regions, target, values  # noqa: F401 (host registers primitives)
from jittensor.codegen.loader import Unit

LIBM_SYMBOLS = {name + suffix for name in (*arithmetic.LIBM.values(), "ldexp", "sqrt", "exp10") for suffix in ("", "f")}
# All that object code may refer to. Anything else could be missing from a process that never imports Numba.
_ALLOWED_SYMBOLS = {
    *LIBM_SYMBOLS,
    *("aligned_alloc", "clock_gettime", "free", "sched_yield", "_setjmp", "_longjmp", regions.CHECK_SYMBOL),
    *("PyBytes_AsString", "PyComplex_ImagAsDouble", "PyComplex_RealAsDouble", "PyErr_BadArgument", "PyErr_NoMemory"),
    *("PyErr_Occurred", "PyEval_RestoreThread", "PyEval_SaveThread", "PyFloat_AsDouble", "PyLong_FromLongLong"),
    *("PyLong_AsUnsignedLongLongMask", "PyObject_IsTrue", "PyThread_acquire_lock", "PyThread_allocate_lock"),
    *("PyThread_free_lock", "PyThread_release_lock", "PyThread_start_new_thread", "Py_IncRef"),
}


@functools.cache
def host_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # On Intel processors LLVM would otherwise keep to half of each AVX-512 register.
    features = target.CPU_FEATURES + (",-prefer-256-bit" if target.has("avx512f") else "")
    return llvm.Target.from_triple(target.TRIPLE).create_target_machine(
        cpu=target.CPU_NAME, features=features, opt=2, reloc="static", codemodel="jitdefault", jit=True
    )


def lower(unit: Unit, modules: Callable[[Unit], list[str]]) -> list[str]:
    """Run Numba over a unit, for its target."""
    with global_compiler_lock:
        values.Compiling.gpu, values.Compiling.checked = unit.gpu, unit.checked
        try:
            return modules(unit)
        except NumbaError as error:
            raise TypeError(f"cannot compile {unit.function.__name__}: {error}") from None
        finally:
            values.Compiling.gpu, values.Compiling.checked = None, False


def link(texts: list[str], context: Any, machine: Any) -> Any:
    module, *others = [llvm.parse_assembly(text, context) for text in texts]
    for each in (module, *others):
        each.triple, each.data_layout = machine.triple, str(machine.target_data)
    for other in others:
        module.link_in(other)
    module.verify()
    return module


def internalise(module: Any, symbol: str) -> None:
    for function in module.functions:
        if function.name != symbol and not function.is_declaration:
            function.linkage = "internal"


def inline(module: Any, machine: Any) -> None:
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=0)))


def undefined_symbols(module: Any) -> set[str]:
    return {each.name for each in module.functions if each.is_declaration and not each.name.startswith("llvm.")}


def check_symbols(unit: Unit, module: Any, allowed: set[str]) -> None:
    if unknown := sorted(undefined_symbols(module) - allowed):
        raise TypeError(f"cannot compile {unit.function.__name__}: it needs {unknown}, which kernels may not call")


def _optimise(module: Any, for_speed: bool) -> None:
    options = llvm.create_pipeline_tuning_options(speed_level=3 if for_speed else 1)
    options.loop_vectorization = options.slp_vectorization = for_speed
    # Loops marked `unroll` are still unrolled. Unrolling the others too costs much compile time for little speed.
    options.loop_unrolling = False
    builder = llvm.create_pass_builder(host_machine(), options)
    builder.getModulePassManager().run(module, builder)


def emit_object(unit: Unit, texts: list[str], symbol: str, debug: str) -> bytes:
    name, context = unit.function.__name__, llvm.create_context()
    with link(texts, context, host_machine()) as module:
        internalise(module, symbol)
        _optimise(module, for_speed=not unit.checked)
        check_symbols(unit, module, _ALLOWED_SYMBOLS)
        if "ir" in debug:
            print(f"; {name}\n{module}", file=sys.stderr)
        if "asm" in debug:
            print(f"# {name}\n{host_machine().emit_assembly(module.clone())}", file=sys.stderr)
        return bytes(host_machine().emit_object(module))


def compile_unit(unit: Unit, symbol: str, debug: str) -> bytes:
    """Object code that defines `symbol`. `debug` may name "ir" and "asm", to print them."""
    return emit_object(unit, lower(unit, lambda unit: entry.modules(unit, symbol)), symbol, debug)
