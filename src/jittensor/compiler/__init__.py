"""Traces a function, fuses its operators and replays them. See docs/compile.md."""

from jittensor.compiler._function import reset
from jittensor.compiler._interface import (
    allow_in_graph,
    compile,
    cudagraph_mark_step_begin,
    disable,
    explain,
    is_compiling,
    list_backends,
)

is_dynamo_compiling = is_compiling

__all__ = [
    "allow_in_graph", "compile", "cudagraph_mark_step_begin", "disable", "explain", "is_compiling",
    "is_dynamo_compiling", "list_backends", "reset",
]  # fmt: skip
