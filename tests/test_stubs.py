import subprocess
import sys

import pytest

PROGRAM = """\
from typing import assert_type

import jittensor as torch
from jittensor import Tensor, nn
from jittensor.nn import functional as F

x = torch.zeros(2, 3, dtype=torch.float64, requires_grad=True)
assert_type(torch.add(x, 1, alpha=2, out=torch.empty((2, 3))), Tensor)
assert_type((2 * x @ x.T).view(-1).sum(dim=0, keepdim=True)[0].float(), Tensor)
assert_type(x.max(dim=1).indices, Tensor)
assert_type(torch.max(x), Tensor)
assert_type(x.split(1), tuple[Tensor, ...])
assert_type(x == 0, Tensor)
assert_type(x.grad, Tensor | None)
assert_type(F.gelu(F.relu(x), approximate="tanh"), Tensor)
assert_type(nn.Parameter(x).requires_grad_(), nn.Parameter)
model = nn.Sequential(nn.Linear(3, 4), nn.ReLU())
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
nn.init.zeros_(x), nn.functional.relu(x), nn.utils.clip_grad_norm_(model.parameters(), 1.0)
F.cross_entropy(model(x), torch.tensor([0, 1])).backward()
torch.ops.aten.add.Tensor(x, x)

torch.exp("one")  # wrong
torch.zeros(2, dtipe=torch.int64)  # wrong
torch.imagined(x)  # wrong
x.imagined()  # wrong
x.transpose(0)  # wrong
x.max(dim=1).imagined  # wrong
x + "one"  # wrong
F.gelu(x, approximate=1)  # wrong
torch.ops.aten.imagined(x)  # wrong
"""


@pytest.mark.parametrize("files", ["stubs", "reference"])
def test_generated_files_are_up_to_date(files, pytestconfig):
    subprocess.run([sys.executable, f"tools/generate_{files}.py", "--check"], cwd=pytestconfig.rootpath, check=True)


def test_mypy_flags_the_wrong_calls_and_no_others(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--strict", "program.py"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    flagged = {line.partition(": error")[0] for line in output.splitlines() if ": error" in line}
    lines = enumerate(PROGRAM.splitlines(), 1)
    assert flagged == {f"program.py:{number}" for number, line in lines if line.endswith("# wrong")}, output
