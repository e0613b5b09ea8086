"""Compiles a kernel to PTX with LLVM, and has the toolkit assemble that."""

from __future__ import annotations

import functools
import re
import sys
from typing import Any

import llvmlite.binding as llvm

from jittensor.codegen import machine
from jittensor.codegen.cuda import abi, entry, toolkit
from jittensor.codegen.loader import Unit

_TRIPLE = "nvptx64-nvidia-cuda"
# Even with 255 registers each.
_THREADS_THAT_ALWAYS_FIT = 256
_SUPPORT = """
@jt_shared = external addrspace(3) global [0 x i8], align 128
declare void @jt_body(ptr)

define ptx_kernel void @{symbol}(ptr byval([{words} x i64]) align 8 "nvvm.grid_constant" %parameters)
    "nvvm.reqntid"="{threads}" {{
  call void @jt_body(ptr %parameters)
  ret void
}}
define ptr @jt_shared_memory() alwaysinline {{
  ret ptr addrspacecast (ptr addrspace(3) @jt_shared to ptr)
}}
define ptr @jt_device_pointer(i64 %address) alwaysinline {{
  %global = inttoptr i64 %address to ptr addrspace(1)
  %generic = addrspacecast ptr addrspace(1) %global to ptr
  ret ptr %generic
}}
"""
_SPECIAL_REGISTER = """
define i64 @jt_{name}() alwaysinline {{
  %narrow = call i32 @llvm.nvvm.read.ptx.sreg.{register}.x()
  %wide = zext i32 %narrow to i64
  ret i64 %wide
}}
"""
_REGISTERS = {"thread_index": "tid", "block_index": "ctaid", "block_count": "nctaid"}


@functools.cache
def _target_machine(architecture: int) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # PTX for one of these assembles for every later device.
    virtual = max([each for each in (75, 80, 90) if each <= architecture])
    return llvm.Target.from_triple(_TRIPLE).create_target_machine(cpu=f"sm_{virtual}", features="+ptx80", opt=3)


def _link_maths(module: Any, context: Any) -> None:
    needed = machine.undefined_symbols(module) & machine.LIBM_SYMBOLS
    if not needed:
        return
    library = llvm.parse_bitcode(toolkit.libdevice(), context)
    library.triple, library.data_layout = module.triple, module.data_layout
    for name in needed:
        module.get_function(name).name = f"__nv_{name}"
    for function in library.functions:
        if not function.is_declaration:
            function.linkage = "linkonce_odr"  # so that only those that are called are linked
    module.link_in(library)


def compile_to_ptx(unit: Unit, symbol: str) -> str:
    assert unit.gpu is not None
    support = _SUPPORT.format(symbol=symbol, words=abi.parameter_words(unit), threads=unit.gpu.threads)
    support += "".join([_SPECIAL_REGISTER.format(name=name, register=each) for name, each in _REGISTERS.items()])
    target, context = _target_machine(unit.gpu.architecture), llvm.create_context()
    with machine.link([support, *machine.lower(unit, entry.modules)], context, target) as module:
        machine.internalise(module, symbol)
        # Before any other pass, since only the calls of PTX themselves are marked as unsafe to move.
        machine.inline(module, target)
        _link_maths(module, context)
        machine.internalise(module, symbol)
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization = options.slp_vectorization = False
        builder = llvm.create_pass_builder(target, options)
        builder.getModulePassManager().run(module, builder)
        machine.check_symbols(unit, module, allowed=set())
        ptx = str(target.emit_assembly(module))
    if getattr(unit.function, "spares_registers", False) and unit.gpu.threads <= _THREADS_THAT_ALWAYS_FIT:
        # Told the block's size, the assembler spends registers as if one block had the multiprocessor to itself.
        return ptx.replace(f".reqntid {unit.gpu.threads}\n", "")
    return ptx


def compile_unit(unit: Unit, symbol: str, debug: str) -> bytes:
    assert unit.gpu is not None
    ptx = compile_to_ptx(unit, symbol)
    cubin, log = toolkit.assemble(ptx, unit.gpu.architecture)
    if "asm" in debug:
        print(f"// {unit.function.__name__}\n{ptx}\n{log}", file=sys.stderr)
    return cubin


def inspect(unit: Unit) -> dict[str, int]:
    """Figures that say whether a kernel is sound: its registers, bytes of stack and spills, and float64 arithmetic."""
    assert unit.gpu is not None
    ptx = compile_to_ptx(unit, "inspected")
    _, log = toolkit.assemble(ptx, unit.gpu.architecture)
    patterns = {"registers": r"Used (\d+) registers", "stack": r"(\d+) bytes stack", "spills": r"(\d+) bytes spill st"}
    figures = {name: max(map(int, re.findall(pattern, log))) for name, pattern in patterns.items()}
    return figures | {"float64": len(re.findall(r"\b(?:add|sub|mul|fma|div|rcp|sqrt)[.\w]*\.f64\b", ptx))}
