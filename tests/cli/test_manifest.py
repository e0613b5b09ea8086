import json
from pathlib import Path

import pytest

from jittensor.cli import manifest
from jittensor.cli.calls import units_of
from jittensor.cli.errors import CommandError

# Never edit this file: it stands for the manifests that users have stored.
VERSION_1 = Path(__file__).with_name("manifest-v1.json")
VECTOR = {"dtype": "float32", "shape": [100]}


def document(*calls, **fields):
    return json.dumps({"format": manifest.FORMAT, "version": 1, "calls": calls, **fields})


def call(op, **arguments):
    return {"op": op, "default_dtype": "float32", "args": arguments}


def test_version_1_compiles_without_allocating(jittensor, without_compiling):
    done = jittensor("warm", "--manifest", VERSION_1, cache="image")  # two of its tensors have 4 TB
    assert (done.stderr, done.stdout.splitlines()[0]) == ("", f"Planned 6 of 6 calls in {VERSION_1}")
    without_compiling("import jittensor as t; t.ones(5, 3) + t.empty(3).normal_()", cache="image")


def test_records_come_back_unchanged():
    records = manifest.read(str(VERSION_1)).calls
    assert [manifest.encode(manifest.decode(record)) for record in records] == records


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_is_accepted(tmp_path, encoding):
    (path := tmp_path / "m.json").write_text(VERSION_1.read_text(), encoding)
    assert manifest.read(str(path)) == manifest.read(str(VERSION_1))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(" " * (manifest.MAX_BYTES + 1), "at most 16 MiB", id="large"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        ("", "invalid JSON"),
        ("\udcff", "invalid JSON"),
        ("[]", "not a manifest"),
        (document(version=2), "has version 2, but"),
        (document(version=True), "has version True, but"),
        (document(calls={}), '"calls" must be a list'),
        (document(3), 'call 1 has no valid "op"'),
        (document({**call("exp"), "args": []}), 'call 1 has no valid "args"'),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, content, message):
    (path := tmp_path / "m.json").write_text(content, errors="surrogateescape")
    with pytest.raises(CommandError, match=message):
        manifest.read(str(path))


def test_calls_that_no_longer_work_are_skipped(jittensor, tmp_path):
    faults = {
        "os.system is not declared": call("os.system", command="true"),
        "no argument 'speed'": call("exp", self=VECTOR, speed=2),
        "other is missing": call("add.Tensor", self=VECTOR),
        "self is not a valid Tensor": call("neg", self={"dtype": "float32", "shape": [-1]}),
        "alpha is not a valid Scalar": call("sub.Tensor", self=VECTOR, other=VECTOR, alpha="1"),
        "mul.Tensor: ": call("mul.Tensor", self=VECTOR, other={**VECTOR, "shape": [3]}),
        "no dtype 'float8'": {**call("sin", self=VECTOR), "default_dtype": "float8"},
    }
    (tmp_path / "m.json").write_text(document(*faults.values(), call("exp", self=VECTOR)))
    done = jittensor("warm", "--manifest", "m.json")
    assert "Planned 1 of 8 calls" in done.stdout
    assert [fault in line for fault, line in zip(faults, done.stderr.splitlines(), strict=True)] == [True] * 7


def test_an_argument_added_since_takes_its_default():
    assert manifest.decode(call("add.Tensor", self=VECTOR, other=VECTOR)).arguments[2] == 1


def test_an_operator_that_became_a_composite_is_followed():
    composite = manifest.decode(call("ones_like", self=VECTOR))
    assert units_of(composite) == units_of(manifest.decode(call("full", size=[100], fill_value=1, dtype="float32")))
