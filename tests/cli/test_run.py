import signal
import subprocess
import sys

import pytest

SHOW_PROCESS = """
import atexit, sys
class Kept: pass
print(__name__, sys.argv, sys.path[0], __file__, __package__, __spec__ and __spec__.name, sorted(globals()))
atexit.register(lambda: print(sys.modules["__main__"].Kept is Kept))
"""
CHILDREN = """
import multiprocessing, subprocess, sys

def meaning(*ignored):
    import torch.nn.functional
    return torch.nn.functional.__name__, str(torch.__version__)

if __name__ == "__main__":
    from torch.utils.data import DataLoader

    print(*DataLoader([0], num_workers=1, collate_fn=meaning, multiprocessing_context="spawn"))
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        print(pool.apply(meaning), flush=True)
    subprocess.run([sys.executable, "-c", "import script; print(script.meaning())"])
"""
SAME_MODULES = """
import importlib.util, sys
import jittensor.nn.utils
import torch, torch.nn.functional as F, torch.backends.cudnn, torch.cuda.nvtx, torch._inductor.config
from torch.nn.modules.module import Module
from torch.nn.utils.weight_norm import WeightNorm
from torch.utils.data.dataloader import DataLoader

assert torch is jittensor and Module is jittensor.nn.Module and F.__spec__.name == "jittensor.nn.functional"
aliases = [name for name in sys.modules if name.startswith("torch.")]
assert len(aliases) > 6 and all(sys.modules[name] is sys.modules["jittensor" + name[5:]] for name in aliases)
assert callable(torch.nn.utils.weight_norm), "importing a module must not hide the function of its name"
assert torch.__version__ == "2.13.0" and torch.__version__ > "2.9" and torch.__version__ >= (2, 13)
assert importlib.util.find_spec("torch.optim") and not importlib.util.find_spec("torch.nonsense")
for statement in sys.argv[1:]:
    try:
        exec(statement)
    except (ImportError, AttributeError) as error:
        print(type(error).__name__, str(error).partition(":")[0])
"""


def outcome(folder, *arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    ("source", "arguments", "status"),
    [
        (SHOW_PROCESS, ["project/script.py", "--nproc", "2", "-m", "--", "-h", ""], 0),
        (SHOW_PROCESS, ["-m", "project.script", "--help"], 0),
        (SHOW_PROCESS, ["project", "x"], 0),
        ("raise SystemExit('enough')", ["project/script.py"], 1),
        ("def read():\n    open('absent')\nread()", ["project/script.py"], 1),
        ("1 +", ["project/script.py"], 1),
        ("raise KeyboardInterrupt", ["project/script.py"], -signal.SIGINT),
        ("1 / 0", ["-m", "project.script"], 1),
    ],
    ids=["file", "module", "folder", "exit", "error", "syntax", "interrupt", "module-error"],
)
def test_it_ends_as_under_python(tmp_path, source, arguments, status):
    folder = tmp_path / "project"
    folder.mkdir()
    for name in ("script.py", "__main__.py"):
        (folder / name).write_text(source)
    want = outcome(tmp_path, *arguments)
    assert want[0] == status
    assert outcome(tmp_path, "-m", "jittensor", "run", *arguments) == want


def test_torch_is_jittensor_and_names_what_it_lacks(jittensor, tmp_path):
    (tmp_path / "script.py").write_text(SAME_MODULES)
    lacking = {
        "import torch.fx": "ModuleNotFoundError jittensor does not have torch.fx",
        "from torch import export": "ModuleNotFoundError jittensor does not have torch.export",
        "from torch.jit import trace": "ModuleNotFoundError jittensor does not have torch.jit.trace",
        "from torch.utils.tensorboard import x": "ModuleNotFoundError jittensor does not have torch.utils.tensorboard",
        "import torch.distributed.fsdp.api": "ModuleNotFoundError jittensor does not have torch.distributed.fsdp",
        "import torch.onnx; torch.onnx.export": "AttributeError jittensor does not have torch.onnx.export",
        "import torch.nonsense": "ModuleNotFoundError No module named 'torch.nonsense'",
    }
    assert jittensor("run", "script.py", *lacking).stdout.splitlines() == list(lacking.values())


def test_children_have_the_alias(jittensor, tmp_path):
    (tmp_path / "script.py").write_text(CHILDREN)
    assert jittensor("run", "script.py").stdout.splitlines() == ["('jittensor.nn.functional', '2.13.0')"] * 3


def test_a_torchvision_gets_what_its_import_needs(jittensor, tmp_path):
    (tmp_path / "torchvision").mkdir()
    (tmp_path / "torchvision/_meta_registrations.py").write_text("raise SystemExit('this needs C++')")
    (tmp_path / "torchvision/__init__.py").write_text(
        "import torch.fx\nfrom torch.hub import load_state_dict_from_url as fetch\nfrom . import _meta_registrations\n"
        "torch.fx.wrap('fetch'), torch._C._log_api_usage_once('')\n"
    )
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    (tmp_path / "script.py").write_text(
        "import torch, torchvision\ntorch.save({'size': 3}, 'hub/checkpoints/a.pth')\n"
        "print(torchvision.fetch('models/a.pth', progress=True), hasattr(torch.fx, 'Tracer'))\n"
        "torchvision.fetch('models/b.pth')"
    )
    done = jittensor("run", "script.py", status=1, TORCH_HOME=str(tmp_path))
    assert done.stdout == "{'size': 3} False\n"
    assert f"download models/b.pth to {tmp_path}/hub/checkpoints/b.pth" in done.stderr


def test_nproc_hands_over_the_rest_of_the_line(command, monkeypatch):
    calls = []
    monkeypatch.setattr("jittensor.distributed._launcher.launch", lambda *arguments: calls.append(arguments) or 7)
    assert command("run", "-m", "--nproc", "3", "train", "--nproc", "1")[0] == 7
    assert calls == [(3, ["-m", "train", "--nproc", "1"])]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "expected a script"), (["absent.py"], "absent.py: no such script"), (["--nproc", "0", "a"], "from 1 to")],
)
def test_wrong_command_lines(command, arguments, message):
    status, _, errors = command("run", *arguments)
    assert status == 2 and message in errors
