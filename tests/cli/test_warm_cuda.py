"""Warming for a GPU that is not here. The commands run with no driver at all, unless a test says otherwise."""

import pytest

from jittensor.codegen.target import IS_X86

pytest.importorskip("cuda.bindings")
pytestmark = pytest.mark.emulator

NO_GPU = {"JITTENSOR_CUDA": "", "CUDA_VISIBLE_DEVICES": ""}
LESSER_CPU = {"JITTENSOR_CPU": "x86-64-v2" if IS_X86 else "generic"}
PROGRAM = """\
import jittensor as torch
x = torch.ones(40, 3, dtype=torch.float64).t().to(DEVICE, torch.float32).requires_grad_()
optimizer = torch.optim.Adam([x])
(x * torch.tensor(2.0)).sum().backward()
optimizer.step()
x.t()[::2].tolist()
"""
# Runs a program on the emulator, and fails unless a folder has all that its calls would need on real devices.
AUDIT = """\
import os
from jittensor.cli.calls import watching
from jittensor.codegen import cache, loader
from jittensor.dispatch.planning import make_plan
from jittensor.runtime.cuda import session
from jittensor.runtime.launch import needed_units

calls = []
with watching(calls.append):
    exec({program!r})
os.environ["JITTENSOR_CACHE_DIR"] = "image"
for architecture in {architectures}:
    with session.assuming(architecture):
        launches = [(call, each) for call in calls for each in make_plan(call.operator, call.arguments).launches]
        units = {{unit: call for call, launch in launches for unit in needed_units(launch) if unit.gpu or {host}}}
    assert any(unit.gpu for unit in units)
    missing = [(unit.function.__name__, call) for unit, call in units.items() if not cache.read(loader.key_of(unit))]
    assert not missing, "\\n".join(map(str, missing))
"""


@pytest.fixture
def audit(python):
    def run(program, *architectures, host=True, **options):
        return python("-c", AUDIT.format(program=program, architectures=architectures, host=host), **options)

    return run


def on(device):
    return PROGRAM.replace("DEVICE", repr(device))


def test_a_manifest_of_a_cuda_script_compiles_without_a_gpu(jittensor, audit, tmp_path):
    (tmp_path / "train.py").write_text(on("cuda"))
    jittensor("warm", "-o", "m.json", "train.py")
    assert "--arch sm_90" in jittensor("warm", "--manifest", "m.json", cache="image", status=1, **NO_GPU).stderr
    options = ("--device", "cuda", "--arch", "sm_80", "--arch", "sm_90")
    assert jittensor("warm", "--manifest", "m.json", *options, cache="image", **NO_GPU).stderr == ""
    audit(on("cuda"), 80, 90)
    audit(on("cuda"), 86, status=1)
    audit(on("cuda"), 80, 90, host=False, **LESSER_CPU)


def test_a_manifest_of_the_cpu_is_moved(jittensor, audit, tmp_path):
    (tmp_path / "train.py").write_text(on("cpu"))
    jittensor("warm", "-o", "m.json", "train.py")
    assert jittensor("warm", "--manifest", "m.json", "--arch", "sm_90", cache="image", **NO_GPU).stderr == ""
    audit(on("cuda").replace("x.t()[::2].tolist()", ""), 90)


def test_named_operators_even_those_that_read_values(jittensor, audit):
    options = ("--ops", "tanh,masked_select", "--device", "cuda", "--arch", "sm_90")
    done = jittensor("warm", *options, cache="image", **NO_GPU)
    assert "Exercised 2 of 2" in done.stdout and done.stderr == ""
    program = "import jittensor as t\nx = t.ones(70, 9, device='cuda', requires_grad=True)\n"
    audit(program + "x.tanh().backward(x.detach())\nx.masked_select(t.ones(70, 9, dtype=t.bool, device='cuda'))", 90)


def test_the_device_at_hand_is_the_default(jittensor, without_compiling):
    jittensor("warm", "--ops", "neg", "--device", "cuda", cache="image")
    without_compiling(
        "import jittensor as t; assert t.ones(9, 9, device='cuda').neg()[0, 0].item() == -1", cache="image"
    )


def test_the_default_covers_the_examples(jittensor, audit, pytestconfig):
    if not pytestconfig.getoption("--full"):
        pytest.skip("needs --full")
    assert jittensor("warm", "--device", "cuda", "--arch", "sm_90", cache="image", **NO_GPU).stderr == ""
    # At their own sizes, which the emulator would take minutes over, so its kernels are skipped.
    program = "import runpy, sys\nfrom jittensor.cli import cuda\ncuda._understudy()\nsys.argv = {}\n"
    program += "try: runpy.run_path(sys.argv[0], run_name='__main__')\nexcept IndexError: assert 'gpt' in sys.argv[0]"
    for name, *options in (["train_gpt.py", "--steps=2", "--sample=70"], ["train_digits.py", "--epochs=1"]):
        audit(program.format([str(pytestconfig.rootpath / "examples" / name), "--device=cuda", *options]), 90)


def test_a_missing_toolkit_is_named(python):
    program = "import sys; sys.modules['cuda'] = None; from jittensor.cli import main; sys.exit(main({}))"
    errors = python("-c", program.format(["warm", "--arch", "sm_90"]), status=1).stderr
    assert "pip install 'jittensor[cuda]'" in errors and len(errors.splitlines()) == 1
    assert "pip install 'jittensor[cuda]'" in python("-c", program.format(["info"])).stdout


def test_info_tells_the_state_of_cuda(jittensor):
    assert "cuda       not available: " in jittensor("info", **NO_GPU).stdout
    assert "cuda:1     jittensor emulator, sm_80" in jittensor("info").stdout
