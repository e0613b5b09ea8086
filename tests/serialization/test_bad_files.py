"""Damaged files get clear errors, and no file runs code unless the caller says so."""

import argparse
import io
import os
import pickle
import random
import zipfile
from types import SimpleNamespace

import pytest

import jittensor
from jittensor import serialization
from tests.serialization import samples
from tests.serialization.handmade import archive, sparse, storage, tensor
from tests.serialization.samples import described, loaded, saved


def test_the_handmade_pickles_are_right():
    assert loaded(jittensor, archive(tensor() + b".")).tolist() == [0] * 4
    assert loaded(jittensor, archive(sparse((1, 2), 3) + b".")).shape == (3,)


BAD = {
    "long shape": (tensor((5,)), "out of bounds"),
    "long stride": (tensor(stride=(2,)), "out of bounds"),
    "late offset": (tensor(offset=1), "out of bounds"),
    "negative offset": (tensor(offset=-1), "out of bounds"),
    "negative stride": (tensor(stride=(-1,)), "negative"),
    "overflow": (tensor((1 << 62, 4), (4, 1)), "overflows"),
    "huge storage": (storage(1 << 40), "has 16 bytes"),
    "missing storage": (storage(key=b"1"), "no record"),
    "two dtypes": (storage() + storage(kind=b"Int"), "two dtypes"),
    "index out of range": (sparse((1, 2), 0), "damaged"),
    "repeated indices": (sparse((1, 1 << 40), 3), "far more elements"),
    "huge bytearray": (b"cbuiltins\nbytearray\nI1000000000000\n\x85R", "wrong type"),
    "huge literal": (b"\x96" + (1 << 40).to_bytes(8, "little"), "damaged"),
    "huge Tensor": (b"ctorch\nTensor\nI1000000000000\n\x85R", "not allowed"),
    "set of a tensor": (b"cbuiltins\nset\n" + tensor((1 << 40,), (0,)) + b"\x85R", "wrong type"),
    "many copies": (b"cbuiltins\nset\nq\0(" + b"N" * 999 + b"l\x85q\1" + b"h\0h\1R" * 99, "copies far more"),
    "codec": (b"c_codecs\nencode\nVa\nVhex\n\x86R", "latin1"),
    "deep key": (b"})" + b"\x85" * 5000 + b"Ns", "1000 parts"),
    "shared key": (b"})" + b"2\x86" * 80 + b"Ns", "1000 parts"),
    "state of a class": (b"ctorch\nTensor\nN}Vx\nNs\x86b", "sets the state"),
    "state of a tensor": (tensor() + b"N}V_offset\nI99\ns\x86b", "sets the state"),
    "state of a storage": (storage() + b"N}Vlength\nI99\ns\x86b", "sets the state"),
    "hidden method": (b"ccollections\nOrderedDict\n)R}Vitems\nNsb", "reserved attribute"),
    "item of a tensor": (tensor() + b"I0\nI1\ns", "adds items"),
    "instance": (b"(icollections\nOrderedDict\n", "no checkpoint needs"),
    "dotted name": (b"\x80\x04ctorch\nTensor.__init__\n", "not an allowed global"),
}


@pytest.mark.parametrize("name", BAD)
def test_inconsistent_pickles(name):
    pickled, text = BAD[name]
    with pytest.raises(pickle.UnpicklingError, match=f"^load: .*{text}"):
        loaded(jittensor, archive(pickled + b"."))


def test_archives_that_are_refused():
    bomb = bytearray(archive(b"N.", compression=zipfile.ZIP_DEFLATED))
    bomb[bomb.rindex(b"PK\1\2") + 27] = 0x7F  # the top byte of the last record's size
    for data, text in [
        (bytes(bomb), "would expand"),
        (archive(b"N.", byteorder=b"big"), "little-endian"),
        (archive(b"N.", **{"constants.pkl": b""}), "TorchScript"),
    ]:
        with pytest.raises(RuntimeError, match=text):
            loaded(jittensor, data)


@pytest.mark.parametrize("is_zip", [True, False])
def test_code_runs_only_when_asked(is_zip, tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    data = saved(jittensor, Maker(), _use_new_zipfile_serialization=is_zip)
    with pytest.raises(pickle.UnpicklingError, match=r"posix\.mkdir.*weights_only=False"):
        loaded(jittensor, data)
    assert serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(data)) == ["posix.mkdir"]
    assert not (tmp_path / "made").exists()
    loaded(jittensor, data, weights_only=False)
    assert (tmp_path / "made").exists()


def test_the_allow_list():
    data = saved(jittensor, value := argparse.Namespace(rate=0.1))
    serialization.add_safe_globals([argparse.Namespace])
    try:
        with serialization.safe_globals([argparse.Namespace]):
            pass
        assert loaded(jittensor, data) == value and serialization.get_safe_globals() == [argparse.Namespace]
    finally:
        serialization.clear_safe_globals()
    with pytest.raises(pickle.UnpicklingError, match="Namespace"):
        loaded(jittensor, data)
    with serialization.safe_globals([(SimpleNamespace, "argparse.Namespace")]):
        assert loaded(jittensor, data) == SimpleNamespace(rate=0.1)


@pytest.mark.parametrize("is_zip", [True, False])
def test_every_truncation(is_zip):
    data = saved(jittensor, {"x": jittensor.tensor([1.0, 2.0])}, _use_new_zipfile_serialization=is_zip)
    for length in range(1, len(data)):
        with pytest.raises(RuntimeError, match=r"^load: "):
            loaded(jittensor, data[:length])


def changed(data, chance):
    copy = bytearray(data)
    copy[chance.randrange(len(data))] = chance.randrange(256)
    return bytes(copy)


def test_a_changed_byte_is_noticed_or_harmless(pytestconfig):
    value, chance = {"x": jittensor.tensor([1.0, 2.0])}, random.Random(0)
    data = saved(jittensor, value)
    for _ in range(5000 if pytestconfig.getoption("--full") else 300):
        try:
            assert described(loaded(jittensor, changed(data, chance))) == described(value)
        except RuntimeError as error:
            assert str(error).startswith("load: ")


def test_changed_pickles_load_or_get_an_error(pytestconfig):
    value = [make(jittensor) for make in (samples.dense, samples.sparse, samples.quantized, samples.nested)]
    data, chance = saved(jittensor, value, _use_new_zipfile_serialization=False), random.Random(0)
    for _ in range(500 if pytestconfig.getoption("--full") else 30):
        try:
            loaded(jittensor, changed(data, chance))
        except (RuntimeError, pickle.UnpicklingError) as error:
            assert str(error).startswith("load: ")
