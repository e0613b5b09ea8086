"""Every entry of PyTorch's own test databases passes, but for those that docs/compatibility.md lists."""

import json
import re
import subprocess
import sys

# Each run imports the database once: its checks, and which of how many shards of the entries it takes.
HELD = [("forward grad", shard, 2) for shard in range(2)]
OTHERS = "meta inplace out errors edges gradgrad dtypes sparse"
CLASSES = ("modules optimizers", 0, 1)
RUNS = {
    ("cpu", False): [*HELD, (OTHERS, 0, 16), CLASSES],
    ("cpu", True): [*HELD, *[(OTHERS, shard, 4) for shard in range(4)], CLASSES],
    ("cuda", False): [("forward grad", 0, 16)],
    ("cuda", True): [("forward grad", shard, 8) for shard in range(8)],
}


def pytest_generate_tests(metafunc):
    runs = RUNS[metafunc.config.getoption("--device"), metafunc.config.getoption("--full")]
    metafunc.parametrize(("checks", "shard", "shards"), runs)


def known_failures(root):
    """The pairs of an entry and a check in the page's table of entries that fail."""
    table = (
        (root / "docs/compatibility.md").read_text("utf-8").partition("| Entry that fails |")[2].partition("\n\n")[0]
    )
    rows = [[re.findall("`(.+?)`", cell) for cell in line.split("|")[1:3]] for line in table.splitlines()[2:]]
    return {(name, check) for names, checks in rows for name in names for check in checks}


def test_every_entry_passes(checks, shard, shards, device, pytestconfig, tmp_path):
    output = tmp_path / "outcomes.json"
    options = [*checks.split(), "--device", device, "--shard", str(shard), str(shards)]
    command = [sys.executable, "-m", "tests.conformance.sweep", output, *options]
    subprocess.run(command, cwd=pytestconfig.rootpath, check=True)
    known, problems = known_failures(pytestconfig.rootpath), []
    for check, outcomes in json.loads(output.read_text()).items():
        assert outcomes, f"nothing was scored on {check}"
        for name, reason in outcomes.items():
            if reason and (name, check) not in known:
                problems.append(f"{check} {name}: {reason}")
            elif not reason and (name, check) in known and device == "cpu":
                problems.append(f"{check} {name} passes: take it out of docs/compatibility.md")
    assert not problems, "\n".join(problems)
