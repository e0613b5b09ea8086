"""`jittensor run`: a script, in this process, with `torch` meaning jittensor."""

from __future__ import annotations

import argparse
import builtins
import importlib
import os
import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import SourceFileLoader
from types import ModuleType

from jittensor.cli.parsing import Parser, process_count
from jittensor.compatibility import alias

PURPOSE = "run a script with `torch` meaning jittensor"
_RANK_VARIABLES = ("PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID")


def make_parser() -> argparse.ArgumentParser:
    parser = Parser(prog="jittensor run", description=PURPOSE, allow_abbrev=False)
    parser.add_argument("--nproc", type=process_count, metavar="N", help="run it in N processes that can communicate")
    parser.add_argument("-m", dest="is_module", action="store_true", help="SCRIPT is the name of a module")
    parser.add_argument("script", nargs=argparse.REMAINDER, metavar="SCRIPT [ARGS]")
    return parser


def main(arguments: list[str]) -> int:
    parser = make_parser()
    options = parser.parse_args(arguments)
    if not (command := options.script[options.script[:1] == ["--"] :]):
        parser.error("expected a script, or -m and a module")
    if not (options.is_module or os.path.exists(command[0])):
        parser.error(f"{command[0]}: no such script")
    if options.nproc is not None:
        return _launcher().launch(options.nproc, ["-m"] * options.is_module + options.script)
    if any(name in os.environ for name in _RANK_VARIABLES):
        _launcher().prepare_rank()
    program = _prepare(command, options.is_module)
    alias.install()
    alias.install_for_children()
    try:
        program()
    except SystemExit:
        raise
    except BaseException as error:
        _hide_own_frames(error)
        raise
    return 0


def _launcher() -> ModuleType:
    return importlib.import_module("jittensor.distributed._launcher")


def _prepare(command: list[str], is_module: bool) -> Callable[[], object]:
    """Set `__main__`, `sys.argv` and `sys.path` as Python would. They stay so for threads and exit handlers."""
    target, path = command[0], os.path.abspath(command[0])
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(__builtins__=builtins, __annotations__={})
    sys.argv = ["-m", *command[1:]] if is_module else command
    is_source = not (is_module or os.path.isdir(path) or path.endswith((".zip", ".pyz")))
    if not sys.flags.safe_path:
        sys.path[0] = os.getcwd() if is_module else os.path.dirname(os.path.realpath(path)) if is_source else path
    if is_source:
        vars(module).update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
        return partial(_execute, path, module)
    import runpy

    # What the interpreter itself calls. The public `run_module` would put the old `__main__` back at its end.
    return partial(runpy._run_module_as_main, target if is_module else "__main__", is_module)  # type: ignore[attr-defined]


def _execute(path: str, module: ModuleType) -> None:
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    exec(code, vars(module))


def _hide_own_frames(error: BaseException) -> None:
    """The error goes on to the interpreter, which picks the exit status, and shows it from the script's frame on."""
    frames, hook = error.__traceback__, sys.excepthook
    while frames is not None and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    sys.excepthook = lambda kind, value, _: hook(kind, value.with_traceback(frames), frames)
