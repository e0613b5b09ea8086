import json

from bench.race import START

PROGRAM = """\
import jittensor as torch
for size in range(1, 300):
    x = torch.full((size, 3), 0.5, requires_grad=True)
    (x * x).exp().backward(torch.ones(size, 3))
torch.set_default_dtype(torch.float64)
torch.arange(5) / 2
"""


def test_a_recorded_script_then_compiles_nothing(jittensor, without_compiling, tmp_path):
    (tmp_path / "train.py").write_text(PROGRAM)
    jittensor("warm", "train.py")
    manifest = tmp_path / "jittensor-manifest.json"
    assert manifest.stat().st_size < 30_000
    without_compiling(PROGRAM, cache="image", status=1)
    assert jittensor("warm", "--manifest", manifest, "--jobs", 2, cache="image").stderr == ""
    without_compiling(PROGRAM, cache="image")
    assert "Compiled 0 kernels" in jittensor("warm", "--manifest", manifest, cache="image").stdout


def test_a_manifest_serves_another_processor(jittensor, without_compiling, tmp_path):
    from jittensor.codegen.target import IS_X86

    (tmp_path / "train.py").write_text(PROGRAM)
    jittensor("warm", "train.py")
    other = {"cache": "image", "JITTENSOR_CPU": "x86-64-v2" if IS_X86 else "generic"}
    jittensor("warm", "--manifest", "jittensor-manifest.json", **other)
    without_compiling(PROGRAM, **other)


def test_the_script_runs_as_python_would_run_it(jittensor, tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/helper.py").write_text("import jittensor\njittensor.ones(3)")
    script = "import os, sys, helper\nprint(__name__, sys.argv[1:])\nos.chdir('project')\nsys.exit(7)"
    (tmp_path / "project/train.py").write_text(script)
    done = jittensor("warm", "-o", "used.json", "project/train.py", "--ops", "x", "-h", status=7)
    assert done.stdout == "__main__ ['--ops', 'x', '-h']\n"
    assert [call["op"] for call in json.loads((tmp_path / "used.json").read_text())["calls"]] == ["full"]


def test_a_failing_script_leaves_the_old_manifest(jittensor, tmp_path):
    (tmp_path / "train.py").write_text("1 / 0")
    (tmp_path / "used.json").write_text("old")
    errors = jittensor("warm", "-o", "used.json", "train.py", status=1).stderr
    assert "ZeroDivisionError" in errors and "runpy" not in errors
    assert (tmp_path / "used.json").read_text() == "old"


def test_named_operators_in_named_dtypes(jittensor, without_compiling):
    output = jittensor("warm", "--ops", "tanh,bitwise_not", "--dtypes", "float64", cache="image").stdout
    assert "Exercised 1 of 2 operators on float64\nNo valid call found for: bitwise_not\n" in output
    program = "import jittensor as t\nx = t.ones(70, 9, dtype=t.{}, requires_grad=True)\nx.tanh().backward(x.detach())"
    without_compiling(program.format("float64"), cache="image")
    without_compiling(program.format("float32"), cache="image", status=1)


def test_a_cache_that_cannot_be_written_is_an_error(jittensor, tmp_path):
    (tmp_path / "file").touch()
    assert len(jittensor("warm", "--ops", "exp", cache="file/cache", status=1).stderr.splitlines()) == 1


def test_the_default_covers_common_training(jittensor, without_compiling, pytestconfig):
    assert jittensor("warm", cache="image").stderr == ""
    without_compiling(START.format(lib="jittensor"), cache="image")
    for name, *options in (["train_gpt.py", "--steps=2", "--sample=70"], ["train_digits.py", "--epochs=1"]):
        command = [str(pytestconfig.rootpath / "examples" / name), *options]
        program = f"import runpy; sys.argv = {command}; runpy.run_path(sys.argv[0], run_name='__main__')"
        without_compiling(program, cache="image")
