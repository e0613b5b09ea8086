import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from jittensor.codegen import cache, fingerprint

SOURCE = """
SCALE = 2.0
def helper(x, bias=1):
    return x * SCALE + bias
def kernel(i, out: "Out"):
    out[i] = helper(i)
"""
PROGRAM = (
    SOURCE
    + """
import ctypes, sys
if "warm" in sys.argv:
    sys.modules["numba"] = sys.modules["numpy"] = None
from jittensor.codegen import cache
from jittensor.codegen.arguments import Address
from jittensor.core.dtypes import float16
from jittensor.runtime.launch import Launch, bind
import struct
out = ctypes.create_string_buffer(6)
bind(Launch(kernel, 3, 1e6, (Address(float16),), per_item=True))[0](ctypes.addressof(out))
assert struct.unpack("3e", out) == (1, 3, 5)
print(cache.counters.compiles)
"""
)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("JITTENSOR_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def key_of(source, path="kernel.py"):
    scope = {}
    exec(compile(source, path, "exec"), scope)
    return fingerprint.key(scope["kernel"])


def compiles(*arguments):
    return int(subprocess.check_output([sys.executable, "-c", PROGRAM, *arguments], timeout=90))


def test_keys_ignore_paths_and_lines():
    assert key_of(SOURCE) == key_of("\n\n# moved\n" + SOURCE, "elsewhere/other.py")


@pytest.mark.parametrize(
    "edit", [("2.0", "2"), ("2.0", "3.0"), ("+ bias", "- bias"), ("bias=1", "bias=True"), ('"Out"', '"Any"')]
)
def test_keys_follow_all_that_a_kernel_reaches(edit):
    assert key_of(SOURCE) != key_of(SOURCE.replace(*edit))


def test_keys_follow_closures_and_modules():
    def make(value):
        module = type(os)("constants")
        module.limit = value
        return lambda: module.limit

    assert fingerprint.key(make(0.0)) == fingerprint.key(make(0.0)) != fingerprint.key(make(-0.0))


def test_a_warm_process_needs_no_numba_and_damage_heals(folder, monkeypatch):
    assert compiles() == 3
    moved = folder.rename(folder.with_name("moved"))
    monkeypatch.setenv("JITTENSOR_CACHE_DIR", str(moved))
    entry = next(path for path in moved.iterdir() if b"jt_" in path.read_bytes())  # code, not parsed declarations
    entry.write_bytes(entry.read_bytes()[:-1])
    assert compiles() == 1
    assert compiles("warm") == 0


def test_kernels_run_when_the_folder_cannot_be_made(folder):
    folder.write_text("a file in the way")
    assert not cache.write("key", b"data")
    assert (cache.read("key"), cache.entries(), cache.clear()) == (None, {}, 0)
    assert compiles() == 3


def test_readers_never_see_half_an_entry(folder):
    contents = [bytes([n]) * 100_000 for n in range(4)]

    def write_and_read(data):
        return all(cache.write("key", data) and cache.read("key") in contents for _ in range(20))

    with ThreadPoolExecutor(4) as executor:
        assert all(executor.map(write_and_read, contents))
    assert len(list(folder.iterdir())) == 1


def test_clear_removes_only_entries(folder):
    cache.write(cache.digest(b"a", b"b"), b"1")
    cache.write(cache.digest(b"ab"), b"22")
    (folder / "notes.txt").write_text("mine")
    assert cache.size() == 35
    assert cache.clear() == 2
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_an_interrupted_compile_can_be_repeated(folder, monkeypatch, run):
    from jittensor.codegen import arithmetic

    def kernel(start, stop, out):
        out[0] = abs(out[0]) + 41

    def interrupt(*arguments):
        raise KeyboardInterrupt

    out = np.array([-1])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setitem(arithmetic.PRIMITIVES, abs, interrupt)
        run(kernel, 1, out)
    run(kernel, 1, out)
    assert out[0] == 42
