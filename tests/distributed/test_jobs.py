"""Real jobs. The checks themselves are in the ranks' scripts, since a job costs more than a check."""

import json
import sys

import pytest

from tests.distributed.jobs import RANKS, succeed, through_jittensor, through_mpiexec

SMALL_GPT = ["--steps=40", "--width=16", "--layers=1", "--context=8", "--sample=5", "--learning-rate=0.02"]


@pytest.fixture
def options(request):
    return ["--full"] * request.config.getoption("--full")


def run_checks(name, count, options):
    script = RANKS / name
    start = {1: lambda _, *arguments: [sys.executable, *arguments], 2: through_mpiexec, 3: through_jittensor}[count]
    result = succeed(start(count, script, *options), JITTENSOR_NUM_THREADS=1)
    checks = script.read_text("utf-8").count("\ndef check_")
    assert sorted(result.stdout.splitlines()) == [f"rank {rank} passed {checks} checks" for rank in range(count)]
    return result.stderr


def test_collectives(options):
    for count in (1, 2, 3):  # in this order, so that one process compiles what all need
        assert run_checks("collectives.py", count, options) == "jittensor: the backend is MPI, in place of gloo\n"


def test_training(options):
    for count in (1, 2, 3) if options else (1, 3):
        assert run_checks("training.py", count, options) == ""


def test_the_gpt_example_on_two_ranks_is_one_process_on_the_whole_batch(tmp_path, options):
    command = [RANKS / "gpt.py", tmp_path, *(["--steps=100", "--sample=5"] if options else SMALL_GPT)]
    alone = succeed([sys.executable, *command], JITTENSOR_NUM_THREADS=1)
    together = succeed(through_jittensor(2, *command))
    want, first, second = [json.loads((tmp_path / name).read_text()) for name in ("alone", "0", "1")]
    assert first["weights"] == second["weights"] and first["losses"] != second["losses"]
    losses = [(a + b) / 2 for a, b in zip(first["losses"], second["losses"], strict=True)]
    assert losses == pytest.approx(want["losses"], rel=0, abs=1e-4) and losses[-1] < losses[0] - 0.5
    assert together.stdout.count("held-out loss") == alone.stdout.count("held-out loss") == 7


def test_ranks_share_an_empty_compile_cache(tmp_path):
    program = (
        "import jittensor as t; from jittensor.codegen.cache import counters; t.distributed.init_process_group();"
        "x = t.tensor([1.0, 2.0]) * 2; t.distributed.all_reduce(x);"
        "print(f'{x.tolist()} {counters.compiles > 0}\\n', end='')"
    )
    cold, warm = [succeed(through_mpiexec(2, "-c", program), JITTENSOR_CACHE_DIR=tmp_path).stdout for _ in range(2)]
    assert cold.count("[4.0, 8.0]") == 2 and "True" in cold and warm == "[4.0, 8.0] False\n" * 2
    assert {path.suffix for path in tmp_path.iterdir()} == {".jtc"}
