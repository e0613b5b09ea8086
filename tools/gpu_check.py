"""Check jittensor on a real GPU, with the Python and the packages that are installed. Nothing is downloaded.

    python3 tools/gpu_check.py                        every part, in order
    python3 tools/gpu_check.py smoke examples         some parts; each is stopped before it takes ten minutes
    python3 tools/gpu_check.py operators -- -k sort   with more arguments for pytest or the benchmark
    python3 tools/gpu_check.py --rehearse             on the emulator, at tiny sizes; the benchmarks use the CPU

Compiled kernels are kept in build/gpu-check, unless JITTENSOR_CACHE_DIR is set.
"""

from __future__ import annotations

import argparse
import importlib.metadata
import importlib.util
import os
import platform
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "build" / "gpu-check"
SECONDS_PER_PART = 560
# Each takes a context on the device and a copy of PyTorch.
MAX_WORKERS = 16
# Distribution -> its module, and what goes without it.
PACKAGES = {
    "numba": ("numba", "everything"),
    "llvmlite": ("llvmlite", "everything"),
    "numpy": ("numpy", "everything"),
    "pyyaml": ("yaml", "everything"),
    "cuda-bindings": ("cuda.bindings", "everything"),
    "cuda-pathfinder": ("cuda.pathfinder", "everything"),
    "torch": ("torch", "the tests and the benchmarks"),
    "pytest": ("pytest", "the tests"),
    "pytest-xdist": ("xdist", "all cores but one"),
    "hypothesis": ("hypothesis", "a few tests"),
    "tqdm": ("tqdm", "the examples"),
    "scikit-learn": ("sklearn", "the digits example"),
}
# PyTorch's database of operators imports this package only for a base class.
EXPECTTEST = "import unittest\n\n\nclass TestCase(unittest.TestCase):\n    pass\n"
TINY_GPT = ["--steps=3", "--batch-size=2", "--width=16", "--layers=1", "--context=8", "--sample=5"]

Command = list[str]


def is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ImportError:
        return False


# The stages of the smoke test. Each has a process of its own, and needs all those before it.


def versions() -> str:
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = project["dependencies"] + [each for group in project["optional-dependencies"].values() for each in group]
    lines, is_usable = [f"Python {platform.python_version()}, {len(os.sched_getaffinity(0))} cores"], True
    for name, (module, loss) in PACKAGES.items():
        try:
            found = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            found = "of unknown version" if is_installed(module) else f"MISSING, and with it {loss}"
            is_usable &= is_installed(module) or loss != "everything"
        wanted = [each.removeprefix(name) for each in declared if each.startswith((f"{name}>", f"{name}="))]
        lines.append(f"{name} {found}" + "".join([f" (declared: {each})" for each in wanted]))
    if not is_usable:
        sys.exit("\n".join(lines))
    return "\n    ".join(lines)


def cpu() -> str:
    import jittensor as jt

    assert (jt.ones(3) + 1).tolist() == [2, 2, 2]
    return "Numba compiles a kernel"


def driver() -> str:
    import jittensor as jt

    found = jt.cuda.get_device_properties(0)
    return f"{found.name}, sm_{found.major}{found.minor}, one of {jt.cuda.device_count()}"


def memory() -> str:
    import jittensor as jt

    assert jt.tensor([1.0, 2.0]).cuda().tolist() == [1, 2]
    return "values go to the device and come back"


def _unit() -> Any:
    """One that needs the maths library too."""
    from jittensor.cli.calls import units_of
    from jittensor.cli.manifest import decode

    x = {"dtype": "float64", "shape": [1000], "device": "cuda:0"}
    return units_of(decode({"op": "sin", "default_dtype": "float32", "args": {"self": x}}))[0]


def compile() -> str:
    from jittensor.codegen import loader
    from jittensor.codegen.cuda import toolkit

    return f"{len(loader.precompile(_unit())[0])} bytes of code; nvJitLink {toolkit.version()}"


def load() -> str:
    from jittensor.runtime.cuda import session

    session.enter(session.current_device())
    session.driver().load(_unit())
    return "the driver takes the code"


def _as_on_the_cpu(function: Callable[..., Any], *shapes: tuple[int, ...], dtype: str = "float32") -> None:
    import jittensor as jt

    jt.manual_seed(0)
    inputs = [jt.randn(shape).to(getattr(jt, dtype)) for shape in shapes]
    got, want = function(*[x.cuda() for x in inputs]).cpu(), function(*inputs)
    error = ((got.double() - want.double()).abs().max() / want.abs().max()).item()
    assert error < (2e-2 if "16" in dtype else 1e-4), f"the relative error in {dtype} is {error}"


def launch() -> str:
    _as_on_the_cpu(lambda x: x.sin(), (1000,), dtype="float64")
    _as_on_the_cpu(lambda x, y: x * 2 + y, (100, 70), (70,))
    return "pointwise kernels run"


def blocks() -> str:
    _as_on_the_cpu(lambda x: x.sum(1), (8, 5000))
    _as_on_the_cpu(lambda x: x.t().contiguous(), (100, 70))
    return "shuffles and shared memory work"


def failure() -> str:
    import jittensor as jt

    x = jt.ones(3, device="cuda")
    try:
        x[jt.tensor([3], device="cuda")].tolist()
    except IndexError:
        assert x.sum().item() == 3
        return "a bad index raises, and the device survives"
    raise AssertionError("a bad index went unnoticed")


def cublas() -> str:
    import jittensor as jt

    for dtype in ("float32", "float16"):
        _as_on_the_cpu(jt.mm, (64, 48), (48, 32), dtype=dtype)
        _as_on_the_cpu(jt.nn.functional.linear, (64, 48), (32, 48), (32,), dtype=dtype)
    return "matrix products are right, with and without a bias"


def tensor_cores() -> str:
    import jittensor as jt

    _as_on_the_cpu(jt.nn.functional.scaled_dot_product_attention, *[(1, 2, 70, 64)] * 3, dtype="float16")
    return "attention in float16 is right"


def graphs() -> str:
    import warnings

    import jittensor as jt
    from jittensor import nn
    from jittensor.runtime.cuda import session

    warnings.filterwarnings("error", "compile: ")
    driver, launches = session.driver(), []
    launch_graph = driver.launch_graph
    vars(driver)["launch_graph"] = lambda *given: launches.append(launch_graph(*given))
    model = nn.Sequential(nn.Embedding(9, 32), nn.Linear(32, 32), nn.ReLU(), nn.Dropout(), nn.Linear(32, 8, False))
    model.cuda().requires_grad_(False)
    compiled = jt.compile(model, fullgraph=True)
    for seed, tokens in enumerate(jt.randint(9, (10, 64)).cuda()):
        results = [(jt.manual_seed(seed), each(tokens).cpu())[1] for each in (model, compiled)]
        assert jt.allclose(*results, atol=1e-5), f"call {seed} differs from the eager one"
    assert launches, "no graph was launched"
    return "a CUDA graph replays kernels and products, with new addresses and random numbers"


STAGES = {
    stage.__name__: stage
    for stage in (versions, cpu, driver, memory, compile, load, launch, blocks, failure, cublas, tensor_cores, graphs)
}


# The parts. Each gives the arguments of its Python processes.


def _pytest(*arguments: str) -> Command:
    workers = min(MAX_WORKERS, len(os.sched_getaffinity(0)))
    spread = ["-n", str(workers), "--dist=worksteal"] if is_installed("xdist") else []
    return ["-m", "pytest", "-q", "--tb=line", "-p", "no:cacheprovider", *spread, *arguments]


def _matching(*patterns: str) -> list[str]:
    return sorted([str(path.relative_to(ROOT)) for pattern in patterns for path in ROOT.glob(pattern)])


def _race(suite: str, rehearses: bool, sample: str, *options: str) -> Command:
    tiny = ["--only", sample, "--scale", "0.1"]
    return ["bench/race.py", suite, *(tiny if rehearses else ["--device", "cuda", *options])]


def smoke(rehearses: bool) -> Iterator[Command]:
    """Versions, and then one step at a time from the driver to CUDA graphs. It stops at the first that fails."""
    return ([__file__, "--stage", name] for name in STAGES)


def tests(rehearses: bool) -> Iterator[Command]:
    """The tests of the CUDA runtime and of each family's kernels."""
    families = _matching("tests/kernels/*/test_cuda*.py", "tests/optim/test_cuda.py")
    yield _pytest(*["tests/cuda/test_streams.py"] if rehearses else ["tests/cuda", "tests/runtime/cuda", *families])


def compiled(rehearses: bool) -> Iterator[Command]:
    """Compiled functions beside eager ones: fused kernels and CUDA graphs."""
    yield _pytest("tests/compiler", "--device=cuda", *["-k", "turned_off"] * rehearses)


def operators(rehearses: bool) -> Iterator[Command]:
    """The operator table's values in every dtype, and the other tests that take a device."""
    yield _pytest("tests/operators", "--device=cuda", "--full", "-k", "test_values" + " and tril-float32" * rehearses)
    if not rehearses:
        yield _pytest(
            "tests/operators/test_recent.py", *_matching("tests/kernels/*/test_any_device.py"), "--device=cuda"
        )


def gradients(rehearses: bool) -> Iterator[Command]:
    """The operator table's derivatives."""
    chosen = "(test_gradients or test_forward_mode)" + " and tril-float64" * rehearses
    yield _pytest("tests/operators", "--device=cuda", "--full", "-k", chosen)


def opinfo(rehearses: bool) -> Iterator[Command]:
    """The installed PyTorch's own database of operators, forward and backward."""
    if rehearses:
        yield ["-m", "tests.conformance.opinfo_score", "forward", "--device=cuda", "--only=neg", "--at-least=100"]
    else:
        yield _pytest("tests/conformance/test_databases.py", "--device=cuda", "--full")


def examples(rehearses: bool) -> Iterator[Command]:
    """The GPT example, and the losses of both examples beside the CPU's and PyTorch's."""
    yield ["examples/train_gpt.py", "--device=cuda", *TINY_GPT * rehearses]
    chosen = "gpt and on_cuda" if rehearses else "losses or 97_percent"
    yield _pytest("tests/examples", "--device=cuda", "-k", chosen)


def kernels(rehearses: bool) -> Iterator[Command]:
    """Single operators, timed beside PyTorch. It fails below PyTorch's speed."""
    yield _race("kernels", rehearses, "add", "--scale", "4", "--at-least", "1")


def overhead(rehearses: bool) -> Iterator[Command]:
    """Calls on tiny tensors, timed beside PyTorch."""
    yield _race("overhead", rehearses, "add")


def models(rehearses: bool) -> Iterator[Command]:
    """Training and decoding steps, timed beside PyTorch. It fails below PyTorch's speed."""
    from jittensor import nn

    yield _race("models", rehearses, "mlp", "--only", "*" if hasattr(nn, "GRU") else "[!g]*", "--at-least", "1")


PARTS = {
    part.__name__: part
    for part in (smoke, tests, compiled, operators, gradients, opinfo, examples, kernels, overhead, models)
}


def prepare(rehearses: bool) -> None:
    paths = [ROOT / "src", ROOT]
    if not is_installed("expecttest"):
        paths.append(WORK / "stand-ins")
        paths[-1].mkdir(parents=True, exist_ok=True)
        (paths[-1] / "expecttest.py").write_text(EXPECTTEST)
    sys.path.insert(0, str(paths[0]))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*map(str, paths), os.environ.get("PYTHONPATH")]))
    os.environ |= {"JITTENSOR_CUDA": "emulate" if rehearses else "", "PYTHONUNBUFFERED": "1"}
    os.environ.setdefault("JITTENSOR_CACHE_DIR", str(WORK / "cache"))


def run(command: Command, deadline: float) -> str | None:
    """What went wrong, if anything."""
    # Test workers fill the cores by themselves.
    threads = {"JITTENSOR_NUM_THREADS": "2", "OMP_NUM_THREADS": "1"} if "pytest" in command else {}
    process = subprocess.Popen([sys.executable, *command], cwd=ROOT, env=os.environ | threads, process_group=0)
    try:
        status = process.wait(max(0, deadline - time.monotonic()))
    except subprocess.TimeoutExpired:
        return "it ran out of time"
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)  # on which pytest reports the failures so far
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
    if status < 0:
        return f"it was killed by {signal.Signals(-status).name}"
    return f"it exited with status {status}" if status else None


def run_part(name: str, rehearses: bool, extra: list[str]) -> bool:
    print(f"== {name}: {PARTS[name].__doc__}", flush=True)
    started, problem = time.monotonic(), None
    for command in PARTS[name](rehearses):
        takes_extra = "pytest" in command or "bench/race.py" in command
        if problem := run(command + extra * takes_extra, started + SECONDS_PER_PART):
            problem = f"FAILED at {' '.join(command)}: {problem}"
            break
    print(f"== {name}: {problem or 'passed'} ({time.monotonic() - started:.0f} s)", flush=True)
    return problem is None


def main() -> int:
    listing = "parts:\n" + "\n".join([f"  {name:<11}{part.__doc__}" for name, part in PARTS.items()])
    parser = argparse.ArgumentParser(description=__doc__, epilog=listing, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--rehearse", action="store_true", help="use the emulator")
    parser.add_argument("--stage", choices=STAGES, help=argparse.SUPPRESS)
    arguments = [*sys.argv[1:], "--"]
    options, extra = parser.parse_args(arguments[: arguments.index("--")]), arguments[arguments.index("--") + 1 : -1]
    if options.stage:
        print(f"{options.stage}: {STAGES[options.stage]()}")
        return 0
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; the parts are {', '.join(PARTS)}")
    prepare(options.rehearse)
    failed = []
    for name in options.parts or PARTS:
        if not run_part(name, options.rehearse, extra):
            failed.append(name)
            if name == "smoke":
                break
    print(f"Failed: {', '.join(failed)}" if failed else "All passed" + ", on the emulator" * options.rehearse)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
