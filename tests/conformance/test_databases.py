"""Whatever jittensor offers must pass PyTorch's own test databases of operators, modules and optimizers."""

import json
import os
import subprocess
import sys

# Entry -> the checks that it fails, and why. An entry that starts to pass must leave this table.
KNOWN_FAILURES = {
    "norm.nuc": ("forward grad meta", "the nuclear norm needs singular values"),
}


def pytest_generate_tests(metafunc):
    if metafunc.config.getoption("--device") == "cpu":
        runs = [(check, 0, 1) for check in ("forward", "grad", "meta", "modules", "optimizers")]
    else:  # one run for each worker
        count = max(1, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")) // 2)
        runs = [(check, shard, count) for check in ("forward", "grad") for shard in range(count)]
    metafunc.parametrize(("check", "shard", "shards"), runs)


def test_every_offered_entry_passes(check, shard, shards, device, pytestconfig, tmp_path):
    output = tmp_path / "outcomes.json"
    options = ["--device", device, "--shard", str(shard), str(shards)] + ["--full"] * pytestconfig.getoption("--full")
    command = [sys.executable, "-m", "tests.conformance.sweep", check, output, *options]
    subprocess.run(command, cwd=pytestconfig.rootpath, check=True)
    outcomes = json.loads(output.read_text())
    assert outcomes, "nothing was scored"

    known = {name for name, (checks, _) in KNOWN_FAILURES.items() if check in checks.split()}
    problems = [f"{name}: {reason}" for name, reason in outcomes.items() if reason and name not in known]
    problems += [f"{name} passes: take it out of KNOWN_FAILURES" for name in known if outcomes.get(name) == ""]
    assert not problems, "\n".join(problems)
