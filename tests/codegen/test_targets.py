"""The hot kernels compile for AVX2, AVX-512 and NEON, whatever this processor is. Nothing here runs them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import jittensor as jt
from jittensor.cli import manifest
from jittensor.cli.calls import moved, watching
from jittensor.core.devices import CPU
from jittensor.nn import functional as F

# JITTENSOR_CPU -> the architecture, its number in ELF, and a multiply-add on whole registers.
TARGETS = {
    "x86-64-v3": ("x86_64", 62, r"vfmadd\w+ps\s.*%ymm"),
    "x86-64-v4": ("x86_64", 62, r"vfmadd\w+ps\s.*%zmm"),
    "generic": ("aarch64", 183, r"fmla\s+v\d+\.4s"),
}
CONVNET = "import jittensor\nfrom jittensor.cli import workloads\nworkloads.convnet(jittensor.float32, 'cpu')"


def hot_operators():
    def empty(*shape, dtype=jt.float32):
        return jt.empty(shape, dtype=dtype, device="meta")

    x, heads = empty(128, 128), empty(2, 4, 64, 32)
    F.gelu(x), x.sum(1), x @ x, x.softmax(1), x.sort(), x.bfloat16()
    F.conv2d(empty(2, 16, 8, 8), empty(32, 16, 3, 3), stride=2, padding=1)
    F.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
    jt._weight_int8pack_mm(empty(1, 128), empty(128, 128, dtype=jt.int8), empty(128))


@pytest.fixture(scope="module")
def manifests(pytestconfig, tmp_path_factory):
    folder, calls = tmp_path_factory.mktemp("manifests"), []
    with watching(calls.append):
        hot_operators()
    manifest.write(str(folder / "hot.json"), [moved(call, CPU) for call in calls], [])
    if pytestconfig.getoption("--full"):
        (folder / "convnet.py").write_text(CONVNET)
        gpt = [pytestconfig.rootpath / "examples/train_gpt.py", "--steps", "3", "--sample", "3"]
        for name, script in (("gpt", gpt), ("convnet", ["convnet.py"])):
            command = [sys.executable, "-m", "jittensor", "warm", "--output", f"{name}.json", *script]
            subprocess.run(command, cwd=folder, check=True)
    return sorted(folder.glob("*.json"))


@pytest.mark.parametrize("processor", TARGETS)
def test_kernels_compile_for(processor, manifests):
    architecture, elf_machine, multiply_add = TARGETS[processor]
    cache = manifests[0].parent / "cache"  # shared, so that the declarations are parsed once
    before = set(cache.glob("*"))
    env = os.environ | {"JITTENSOR_CPU": processor, "JITTENSOR_CACHE_DIR": str(cache), "JITTENSOR_DEBUG": "asm"}
    for path in manifests:
        command = [
            Path(__file__).with_name("cross_compile.py"),
            architecture,
            "warm",
            "--jobs",
            "1",
            "--manifest",
            path,
        ]
        done = subprocess.run([sys.executable, *command], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-2000:]
        counts = re.findall(r"([\d,]+) of ([\d,]+) (?:call|graph)", done.stdout)
        assert counts and all(planned == listed for planned, listed in counts), done.stdout
        assert re.search(multiply_add, done.stderr)
        assert ("%zmm" in done.stderr) == (processor == "x86-64-v4")
    entries = [each.read_bytes() for each in set(cache.glob("*")) - before]
    objects = [each[each.index(b"\x7fELF") :] for each in entries if b"\x7fELF" in each]
    assert {int.from_bytes(each[18:20], "little") for each in objects} == {elf_machine}
    assert any(b"PyEval_SaveThread" in each for each in objects), "the launcher is among them"
    # For an instruction that it lacks, LLVM calls a helper of the C compiler's, such as __truncsfbf2. None is loaded.
    assert {name for each in objects for name in re.findall(rb"\0(__[a-z]\w{3,})\0", each)} == set()
