"""Every command but `run`."""

from __future__ import annotations

import argparse
import os
import re
import signal
import sys
from collections.abc import Sequence

from jittensor.cli import cuda, reports, warm
from jittensor.cli.errors import CommandError, note
from jittensor.cli.parsing import Parser, process_count
from jittensor.cli.run import PURPOSE
from jittensor.core import dtypes
from jittensor.runtime.cuda.session import OLDEST_ARCHITECTURE
from jittensor.runtime.threads import get_num_threads
from jittensor.schema.signature import SchemaError
from jittensor.version import __version__

_PATTERN_HELP = "operator names, comma-separated, with * and ? as wildcards"


def _dtype_list(text: str) -> list[dtypes.dtype]:
    known = dtypes.BY_NAME | dtypes.ALIASES
    names = text.split(",")
    if unknown := [name for name in names if name not in known]:
        raise argparse.ArgumentTypeError(f"unknown dtype {unknown[0]!r}; known: {', '.join(dtypes.BY_NAME)}")
    return [known[name] for name in names]


def _architecture_list(text: str) -> list[int]:
    found = []
    for name in text.split(","):
        if not (match := re.fullmatch("sm_([0-9]{2,3})", name)) or int(match[1]) < OLDEST_ARCHITECTURE:
            raise argparse.ArgumentTypeError(f"expected sm_{OLDEST_ARCHITECTURE} or later, such as sm_90, got {name!r}")
        found.append(int(match[1]))
    return found


def _add_warm(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--ops", metavar="PATTERN", help=_PATTERN_HELP)
    add("--dtypes", type=_dtype_list, nargs="+", metavar="DTYPE", help="float32 by default")
    add("--manifest", metavar="FILE", help="compile what a recorded script needs, without running anything")
    add("--device", choices=("cpu", "cuda"), help="the CPU by default")
    add(
        "--arch", type=_architecture_list, action="extend", default=[], metavar="sm_NN",
        help="a GPU architecture, such as sm_90; give it again for more. By default, that of this machine's GPU",
    )  # fmt: skip
    add("-j", "--jobs", type=process_count, metavar="N", help="processes that compile; by default, one for each core")
    add("-o", "--output", metavar="FILE", help=f"where to record SCRIPT; by default {warm.DEFAULT_MANIFEST}")
    add("script", nargs=argparse.REMAINDER, metavar="SCRIPT [ARGS]", help="run a script and record a manifest")

    def run(options: argparse.Namespace) -> int:
        jobs = options.jobs or get_num_threads()
        chooses_operators = options.ops is not None or options.dtypes is not None
        if script := options.script[options.script[:1] == ["--"] :]:
            if chooses_operators or options.manifest is not None or options.jobs or options.device or options.arch:
                parser.error("the only option that goes with SCRIPT is --output, which names the manifest to write")
            return warm.record_script(script, options.output or warm.DEFAULT_MANIFEST)
        if options.output is not None:
            parser.error("--output needs a SCRIPT to record")
        if options.manifest is not None and chooses_operators:
            parser.error("--manifest does not go with --ops or --dtypes")
        if options.arch and options.device == "cpu":
            parser.error("--arch does not go with --device cpu; JITTENSOR_CPU names another processor")
        architectures = cuda.architectures(options.arch) if options.arch or options.device == "cuda" else []
        if options.manifest is not None:
            return warm.compile_manifest(options.manifest, architectures, jobs)
        chosen = list(dict.fromkeys([each for group in options.dtypes or [[dtypes.float32]] for each in group]))
        if options.ops is None:
            return warm.compile_training(chosen, architectures, jobs)
        return warm.compile_operators(reports.matching_operators(options.ops), chosen, architectures, jobs)

    parser.set_defaults(run=run)


def _parser() -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = Parser(
        prog="jittensor", description="A JIT-compiling tensor runtime with PyTorch's API."
    )
    parser.add_argument("--version", action="version", version=f"jittensor {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(
        group: argparse._SubParsersAction[argparse.ArgumentParser], name: str, purpose: str
    ) -> argparse.ArgumentParser:
        return group.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    command(commands, "run", PURPOSE)
    _add_warm(command(commands, "warm", "compile kernels ahead of time; by default, for common float32 training"))

    cache = command(commands, "cache", "inspect or empty the compile cache").add_subparsers(required=True)
    command(cache, "info", "show its folder and size").set_defaults(run=lambda _: reports.cache_info())
    command(cache, "clear", "remove its entries").set_defaults(run=lambda _: reports.cache_clear())

    command(commands, "info", "show versions, devices and settings").set_defaults(run=lambda _: reports.info())

    ops = command(commands, "ops", "list operators with their signatures and backends")
    ops.add_argument("pattern", nargs="?", default="*", metavar="PATTERN", help=_PATTERN_HELP)
    ops.add_argument("--against", metavar="FILE", help="show coverage of a native_functions.yaml instead")
    ops.set_defaults(run=lambda options: reports.operators(options.pattern, options.against))

    schema = command(commands, "schema", "work on files in ATen's schema language").add_subparsers(required=True)
    diff = command(schema, "diff", "compare two native_functions.yaml files")
    diff.add_argument("old", metavar="OLD")
    diff.add_argument("new", metavar="NEW")
    diff.set_defaults(run=lambda options: reports.schema_diff(options.old, options.new))
    return parser


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    try:
        status = options.run(options) or 0
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (CommandError, SchemaError, OSError) as error:
        note(f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error))
        return 1
    return status
