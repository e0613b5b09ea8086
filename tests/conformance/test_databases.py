"""Whatever jittensor offers must pass PyTorch's own test databases of operators, modules and optimizers."""

import json
import subprocess
import sys

import pytest

# Entry -> the checks that it fails, and why. An entry that starts to pass must leave this table.
KNOWN_FAILURES = {
    "nn.functional.pad.circular": ("forward grad meta", "only constant padding is implemented"),
    "nn.functional.pad.reflect": ("forward grad meta", "only constant padding is implemented"),
    "nn.functional.pad.replicate": ("forward grad meta", "only constant padding is implemented"),
    "nn.functional.pad.replicate_negative": ("forward grad meta", "only constant padding is implemented"),
    "norm.nuc": ("forward grad meta", "the nuclear norm needs singular values"),
}


@pytest.mark.parametrize("check", ["forward", "grad", "meta", "modules", "optimizers"])
def test_every_offered_entry_passes(check, device, pytestconfig, tmp_path):
    output = tmp_path / "outcomes.json"
    options = ["--device", device] + ["--full"] * pytestconfig.getoption("--full")
    command = [sys.executable, "-m", "tests.conformance.sweep", check, output, *options]
    subprocess.run(command, cwd=pytestconfig.rootpath, check=True)
    outcomes = json.loads(output.read_text())
    assert outcomes, "nothing was scored"

    known = {name for name, (checks, _) in KNOWN_FAILURES.items() if check in checks.split()}
    problems = [f"{name}: {reason}" for name, reason in outcomes.items() if reason and name not in known]
    problems += [f"{name} passes: take it out of KNOWN_FAILURES" for name in known if outcomes.get(name) == ""]
    assert not problems, "\n".join(problems)
