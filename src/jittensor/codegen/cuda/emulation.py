"""Compiles a CUDA kernel for the CPU, as a coroutine that runs one thread from one barrier to the next.

The entry point is `void(int64* thread)`. It starts or resumes the thread, whose record `abi.py` lays out.
"""

from __future__ import annotations

import re

import llvmlite.binding as llvm

from jittensor.codegen import machine
from jittensor.codegen.cuda import abi, entry
from jittensor.codegen.loader import Unit

_SUPPORT = """
declare void @jt_body(ptr)
declare ptr @jt_thread()
declare i8 @jt_suspension()
declare void @jt_leave()

define void @{symbol}(ptr %thread) {{
  %state.at = getelementptr i64, ptr %thread, i64 {STATE}
  %state = load i64, ptr %state.at
  switch i64 %state, label %start [i64 {AT_WARP}, label %resume  i64 {AT_BLOCK}, label %resume]
start:
  %handle = call ptr @jt_start(ptr %thread)
  ret void
resume:
  %frame.at = getelementptr i64, ptr %thread, i64 {FRAME}
  %frame = load ptr, ptr %frame.at
  call void @llvm.coro.resume(ptr %frame)
  ret void
}}
; Inlined, its frame would be taken for a local of the caller's.
define ptr @jt_start(ptr %jt.thread) presplitcoroutine noinline {{
  %id = call token @llvm.coro.id(i32 64, ptr null, ptr null, ptr null)
  %frame = call ptr @jt_word(i64 {FRAME})
  %handle = call ptr @llvm.coro.begin(token %id, ptr %frame)
  %escaped = ptrtoint ptr %handle to i64
  call void @jt_set(i64 {FRAME}, i64 %escaped)
  %size = call i64 @llvm.coro.size.i64()
  call void @jt_set(i64 {FRAME_BYTES}, i64 %size)
  %state = call i64 @jt_get(i64 {STATE})
  %is_new = icmp eq i64 %state, {NEW}
  br i1 %is_new, label %run, label %jt.leave
run:
  %parameters = call ptr @jt_word(i64 {PARAMETERS})
  call void @jt_body(ptr %parameters)
  call void @jt_set(i64 {STATE}, i64 {DONE})
  br label %jt.leave
jt.leave:
  call void @llvm.coro.end(ptr %handle, i1 false, token none)
  ret ptr %handle
}}
define void @jt_suspend() alwaysinline {{
  %outcome = call i8 @jt_suspension()
  switch i8 %outcome, label %away [i8 0, label %back]
away:
  call void @jt_leave()
  unreachable
back:
  ret void
}}
define i64 @jt_get(i64 %field) alwaysinline {{
  %thread = call ptr @jt_thread()
  %at = getelementptr i64, ptr %thread, i64 %field
  %value = load i64, ptr %at
  ret i64 %value
}}
define ptr @jt_word(i64 %field) alwaysinline {{
  %value = call i64 @jt_get(i64 %field)
  %pointer = inttoptr i64 %value to ptr
  ret ptr %pointer
}}
define void @jt_set(i64 %field, i64 %value) alwaysinline {{
  %thread = call ptr @jt_thread()
  %at = getelementptr i64, ptr %thread, i64 %field
  store i64 %value, ptr %at
  ret void
}}
define void @jt_fault_unless_zero(i64 %value, i64 %fault) alwaysinline {{
  %is_fine = icmp eq i64 %value, 0
  br i1 %is_fine, label %fine, label %faulted
faulted:
  call void @jt_set(i64 {FAULT}, i64 %fault)
  call void @jt_leave()
  unreachable
fine:
  ret void
}}
define ptr @jt_device_pointer(i64 %address) alwaysinline {{
  %tag = call i64 @jt_get(i64 {DEVICE_TAG})
  %plain = xor i64 %address, %tag
  %rest = lshr i64 %plain, {TAG_SHIFT}
  call void @jt_fault_unless_zero(i64 %rest, i64 {FOREIGN_ADDRESS})
  %pointer = inttoptr i64 %plain to ptr
  ret ptr %pointer
}}
define void @jt_expect_aligned(ptr %pointer, i64 %size) alwaysinline {{
  %address = ptrtoint ptr %pointer to i64
  %rest = urem i64 %address, %size
  call void @jt_fault_unless_zero(i64 %rest, i64 {MISALIGNED})
  ret void
}}
define ptr @jt_shared_memory() alwaysinline {{
  %pointer = call ptr @jt_word(i64 {SHARED})
  ret ptr %pointer
}}
"""
_SPECIAL_REGISTER = """
define i64 @jt_{name}() alwaysinline {{
  %value = call i64 @jt_get(i64 {field})
  ret i64 %value
}}
"""
_REGISTERS = {"thread_index": abi.THREAD, "block_index": abi.BLOCK, "block_count": abi.BLOCKS}
# These stand for what only the coroutine itself can say, until everything has been inlined into it.
_PLACEHOLDERS = {
    r"call ptr @jt_thread\(\)[^,\n]*": "getelementptr i8, ptr %jt.thread, i64 0",
    r"call i8 @jt_suspension\(\)[^,\n]*": "call i8 @llvm.coro.suspend(token none, i1 false)",
    r"call void @jt_leave\(\).*\n\s*unreachable": "br label %jt.leave",
}


def compile_unit(unit: Unit, symbol: str, debug: str) -> bytes:
    support = _SUPPORT.format(symbol=symbol, **vars(abi))
    support += "".join([_SPECIAL_REGISTER.format(name=name, field=field) for name, field in _REGISTERS.items()])
    target, context = machine.host_machine(), llvm.create_context()
    with machine.link([support, *machine.lower(unit, entry.modules)], context, target) as module:
        machine.internalise(module, symbol)
        machine.inline(module, target)
        text = str(module)
    for placeholder, replacement in _PLACEHOLDERS.items():
        text = re.sub(placeholder, replacement, text)
    return machine.emit_object(unit, [text], symbol, debug)
