import os
import subprocess
import sys

import pytest

from jittensor.codegen import cache

OLD = """\
- func: exp(Tensor self) -> Tensor
  tags: core
- func: neg(Tensor self, int times) -> Tensor
- func: imagined(Tensor self) -> Tensor
  tags: core
"""


def test_info(command):
    status, output, _ = command("info")
    assert status == 0
    assert {"jittensor", "numba", "cpu", "threads", "cache"} <= {line.split()[0] for line in output.splitlines()}


def test_cache_clear_removes_only_entries(command, tmp_path, monkeypatch):
    monkeypatch.setenv("JITTENSOR_CACHE_DIR", str(tmp_path))
    cache.write("key", b"code")
    (tmp_path / "notes.txt").touch()
    assert "entries    1\n" in command("cache", "info")[1]
    assert command("cache", "clear")[:2] == (0, f"Removed 1 file from {tmp_path}\n")
    assert os.listdir(tmp_path) == ["notes.txt"]


def test_ops_lists_signatures_and_backends(command):
    backends = "CPU, CUDA, Meta, NestedTensorCPU, NestedTensorCUDA, NestedTensorMeta"
    assert command("ops", "exp")[1].startswith(f"exp(Tensor self) -> Tensor\n    {backends}\n")
    listed = command("ops", "add.Ten*,n?g")[1].splitlines()[::2]
    assert {line.partition("(")[0] for line in listed} == {"add.Tensor", "neg", "neg.out"}


def test_ops_against_a_file(command, tmp_path):
    (path := tmp_path / "aten.yaml").write_text(OLD)
    status, output, _ = command("ops", "--against", path)
    assert status == 0
    assert output.splitlines() == [
        "missing  imagined(Tensor self) -> Tensor",
        "differs  neg(Tensor self, int times) -> Tensor",
        "   ours  neg(Tensor self) -> Tensor",
        "overloads  1 of 3 (33.3%)",
        "names      1 of 3 (33.3%)",
        "core       1 of 2 (50.0%)",
    ]


def test_schema_diff(command, tmp_path):
    (old := tmp_path / "old.yaml").write_text(OLD)
    (new := tmp_path / "new.yaml").write_text(OLD.replace(", int times", ""))
    assert command("schema", "diff", old, old)[:2] == (0, "No differences.\n")
    assert "neg  [BREAKING]" in command("schema", "diff", old, new)[1]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "required: COMMAND"),
        ("cache", 2, "required"),
        ("ops imagined", 1, "no operator matches 'imagined'"),
        ("ops --against absent.yaml", 1, "absent.yaml: No such file"),
        ("ops --against .", 1, "Is a directory"),
        ("schema diff bad.yaml bad.yaml", 1, "bad.yaml:1: "),
        ("warm --jobs 0", 2, "from 1 to 1024"),
        ("warm --dtypes float33", 2, "unknown dtype 'float33'"),
        ("warm --dtypes int64", 1, "name operators with --ops"),
        ("warm --ops imagined", 1, "no operator matches"),
        ("warm --manifest absent.json", 1, "absent.json: No such file"),
        ("warm --manifest a.json --ops add", 2, "does not go with"),
        ("warm --manifest a.json train.py", 2, "--output"),
        ("warm --arch 90", 2, "such as sm_90"),
        ("warm --arch sm_70", 2, "sm_75 or later"),
        ("warm --arch sm_99", 1, "toolkit"),
        ("warm --arch sm_90 --device cpu", 2, "does not go with"),
        ("warm --arch sm_90 train.py", 2, "--output"),
        ("warm --device mps", 2, "invalid choice"),
        ("warm --output a.json", 2, "needs a SCRIPT"),
        ("warm absent.py", 1, "no such script"),
        ("warm --output absent/a.json train.py", 1, "cannot write to"),
        ("warm --output train.py train.py", 1, "cannot take its place"),
    ],
)
def test_bad_input_gets_one_line(command, tmp_path, monkeypatch, arguments, status, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.yaml").write_text("- func: f(")
    (tmp_path / "train.py").write_text("print('ran')")
    got, output, errors = command(*arguments.split())
    assert (got, output, len(errors.splitlines())) == (status, "", 1)
    assert message in errors


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "jittensor", "info"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
