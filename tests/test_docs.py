"""Runs the Python examples of each page, in order and in one namespace."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import jittensor

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|yaml)\n(.*?)^```", re.DOTALL | re.MULTILINE)
WORKED_EXAMPLE = ROOT / "docs/adding-operators.md"
TRAINING = """
import argparse, jittensor, jittensor as torch
from jittensor import nn
model = nn.Sequential(nn.Linear(64, 4))
optimizer = torch.optim.NAdam(model.parameters())
scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 100)
checkpoint = {"optimizer": optimizer.state_dict(), "scheduler": scheduler.state_dict()}
inputs, labels, mask = torch.randn(20, 64), torch.randint(4, (20,)), torch.arange(64) % 2
batches, weights, gradients = [(inputs, labels)] * 4, [torch.ones(3)], [torch.ones(3)]
"""
# What the examples of a page take for granted.
GIVEN = {
    **dict.fromkeys(("checkpoints", "compressed-weights", "data", "foreach", "optimizers", "quantized"), TRAINING),
    "cuda-kernels": """
from typing import Any
from jittensor.codegen.arguments import Scratch
from jittensor.codegen.cuda.vocabulary import block_index, block_reduce, block_size, thread_index
from jittensor.codegen.vocabulary import In, Out, like
from jittensor.core.dtypes import compute_type
from jittensor.dispatch import Buffer, Plan
from operator import add
""",
}
AFTERWARDS = {
    "cuda-kernels": """
import jittensor as torch
from jittensor.dispatch import operator
from jittensor.dispatch.runner import make_runner
from jittensor.dispatch.plan import Origin
x = torch.ones(3, 700, device="cuda")
plan = Plan(())
plan.device = x.device
plan.results = (plan.empty((3,), x.dtype),)
planner(plan, *plan.results, Buffer(x._spec, Origin(True, 0)))
assert make_runner(operator("neg"), plan)(x).tolist() == [700] * 3
""",
    "distributed": "dist.destroy_process_group()",
}


def blocks_of(page, languages=("python",)):
    return [code for language, code in BLOCK.findall(page.read_text("utf-8")) if language in languages]


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if blocks_of(page)]


@pytest.mark.parametrize("page", [page for page in PAGES if page != WORKED_EXAMPLE], ids=lambda page: page.stem)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jittensor.manual_seed(0)
    scope = {}
    for code in (GIVEN.get(page.stem, ""), *blocks_of(page), AFTERWARDS.get(page.stem, "")):
        exec(compile(code, f"<{page.name}>", "exec"), scope)


def test_the_worked_example_adds_an_operator(tmp_path):
    shutil.copytree(Path(jittensor.__file__).parent, tmp_path / "src/jittensor")
    blocks = blocks_of(WORKED_EXAMPLE, ("python", "yaml"))
    files = {match[1]: code for code in blocks if (match := re.match(r"# (src/\S+)\n", code))}
    assert len(files) == 4
    for name, code in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).with_name("__init__.py").touch()
        (tmp_path / name).write_text(code, "utf-8")
    (use,) = [code for code in blocks_of(WORKED_EXAMPLE) if code not in files.values()]
    use += "assert x.cuda().row_energy().tolist() == [5.0, 25.0]"
    subprocess.run([sys.executable, "-c", use], env=os.environ | {"PYTHONPATH": str(tmp_path / "src")}, check=True)


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "code", page.read_text("utf-8"), flags=re.DOTALL)
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE) if heading else []
        assert not heading or heading in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in titles]
