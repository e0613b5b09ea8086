"""Traces a function, fuses its operators and replays them. See docs/compile.md."""

from jittensor.compiler import config
from jittensor.compiler._function import reset
from jittensor.compiler._interface import (
    allow_in_graph,
    assume_constant_result,
    compile,
    cudagraph_mark_step_begin,
    disable,
    explain,
    is_compiling,
    is_exporting,
    list_backends,
    nested_compile_region,
)
from jittensor.compiler._stance import set_stance

is_dynamo_compiling = is_compiling

__all__ = [
    "allow_in_graph", "assume_constant_result", "compile", "config", "cudagraph_mark_step_begin", "disable", "explain",
    "is_compiling", "is_dynamo_compiling", "is_exporting", "list_backends", "nested_compile_region", "reset",
    "set_stance",
]  # fmt: skip
