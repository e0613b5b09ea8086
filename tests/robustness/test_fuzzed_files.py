"""Whatever a file holds, its reader gives a result or a clear error, within caps on memory and time."""

import json
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import yaml

import jittensor
from jittensor.schema.declarations import read_declarations
from tests.robustness.readers import READERS


def test_only_clear_errors_come_out(request, tmp_path):
    count = 10_000 if request.config.getoption("--full") else 250
    command = [sys.executable, "-m", "tests.robustness.fuzzing", tmp_path, str(count), *READERS]
    done = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True, timeout=3600)
    assert done.returncode == 0, f"{tmp_path / 'input'} ended the reader with {done.returncode}:\n{done.stderr}"
    findings = json.loads(done.stdout)
    assert list(findings) == list(READERS)
    for name, found in findings.items():
        assert not found["faults"], "\n".join([name, *found["faults"]])
        assert min(found["counts"]["read"], found["counts"]["refused"]) > 10, name


def respelled(text, chance):
    """The same data in another style, with remarks, and perhaps with a BOM and other line ends."""
    style = {
        "default_style": chance.choice([None, "'", '"', "|", ">"]),
        "default_flow_style": chance.choice([None, True, False]),
        "explicit_start": chance.random() < 0.5,
        "indent": chance.choice([2, 4]),
        "width": chance.choice([30, 1000]),
    }
    text = yaml.dump(yaml.load(text, yaml.CSafeLoader), Dumper=yaml.CSafeDumper, sort_keys=False, **style)
    text = chance.choice(["", "\ufeff"]) + "# - func: no() -> ()\n" + text.replace("\n- ", "\n\n# é: 'x\n- ") + "# end"
    return text.replace("\n", chance.choice(["\n", "\r\n", "\r"])).encode()


def test_our_declarations_read_the_same_in_any_style(tmp_path, request):
    files = [
        path for path in sorted(Path(jittensor.__file__).parent.glob("kernels/*/*.yaml")) if len(path.suffixes) == 1
    ]
    chance, other = random.Random(0), tmp_path / "other.yaml"
    for path in files * 5 if request.config.getoption("--full") else chance.sample(files, 12):
        other.write_bytes(respelled(path.read_text("utf-8"), chance))
        ours, theirs = (
            [replace(each, comment="") for each in read_declarations(file, strict=True)] for file in (path, other)
        )
        assert ours == theirs != [], path
