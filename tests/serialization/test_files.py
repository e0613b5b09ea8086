"""Paths, file objects and devices."""

import errno
import gzip
import io
import mmap
import os
import pickle
import resource
import stat

import pytest
import torch

import jittensor
from tests.serialization import samples
from tests.serialization.samples import loaded, saved


@pytest.mark.parametrize("save", [jittensor.save, jittensor.serialization.save_safetensors])
def test_links_and_modes_are_kept(save, tmp_path):
    target, link, plain = tmp_path / "a.safetensors", tmp_path / "latest.safetensors", tmp_path / "plain"
    link.symlink_to(target.name)
    plain.touch()
    save({"x": jittensor.tensor(1)}, link)
    assert target.stat().st_mode == plain.stat().st_mode
    target.chmod(0o640)
    save({"x": jittensor.tensor(2)}, str(link))
    assert link.is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o640
    assert jittensor.load(target)["x"].item() == 2
    assert len(list(tmp_path.iterdir())) == 3


def test_a_failed_save_leaves_the_old_file(tmp_path):
    jittensor.save(1, path := tmp_path / "a.pt")
    large, limits = jittensor.zeros(1 << 16), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises((AttributeError, pickle.PicklingError)):
        jittensor.save(lambda: 0, path)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, limits[1]))  # as a full disk would
    try:
        with pytest.raises(OSError) as caught:
            jittensor.save(large, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG
    assert jittensor.load(path) == 1 and list(tmp_path.iterdir()) == [path]


def test_saving_over_a_mapped_file(tmp_path):
    jittensor.save(jittensor.tensor([1.0, 2.0]), path := tmp_path / "a.pt")
    mapped = jittensor.load(path, mmap=True)
    jittensor.save([mapped, 0], path)
    assert mapped.tolist() == jittensor.load(path)[0].tolist() == [1, 2]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        jittensor.save([3], path)
        assert path.is_fifo() and loaded(torch, pipe.read()) == [3]
        with pytest.raises(OSError, match="seekable"):
            jittensor.load(pipe)


def test_file_objects(tmp_path):
    class Slow(io.BytesIO):
        def write(self, data):
            return super().write(data[:7])

    x = jittensor.tensor([1.0, 2.0])
    with gzip.open(tmp_path / "a.gz", "wb") as file:
        jittensor.save(x, file)
    with gzip.open(tmp_path / "a.gz") as file:
        assert jittensor.load(file).tolist() == [1, 2]
    (file := Slow()).write(b"head")
    jittensor.save(x, file)
    assert file.getvalue()[4:] == saved(jittensor, x)
    file.seek(4)
    assert jittensor.load(file).tolist() == [1, 2] and not file.closed


def test_bad_arguments(tmp_path):
    deep = []
    for _ in range(2000):
        deep = [deep]
    for call, error, text in [
        (lambda: jittensor.save(1, tmp_path / "no" / "a.pt"), RuntimeError, "Parent directory"),
        (lambda: jittensor.save(1, tmp_path), IsADirectoryError, "directory"),
        (lambda: jittensor.save("a.pt", {}), AttributeError, "'write'"),
        (lambda: saved(jittensor, deep), RecursionError, "nested too deeply"),
        (lambda: jittensor.load(tmp_path / "a.pt"), FileNotFoundError, "a.pt"),
        (lambda: loaded(jittensor, saved(jittensor, jittensor.ones(1)), map_location=divmod), TypeError, "^unsupp"),
        (lambda: jittensor.load(b"PK"), AttributeError, "seekable"),
        (lambda: loaded(jittensor, b""), EOFError, "empty"),
        (lambda: loaded(jittensor, b"", mmap=True), ValueError, "file path"),
        (lambda: loaded(jittensor, b"", pickle_module=pickle, weights_only=True), RuntimeError, "pickle_module"),
        (lambda: loaded(jittensor, b"version https://"), pickle.UnpicklingError, "not a checkpoint"),
        (lambda: loaded(jittensor, saved(jittensor, jittensor.ones(1)), map_location="mps"), RuntimeError, "on mps"),
    ]:
        with pytest.raises(error, match=text):
            call()


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("map_location", "expected"),
    [
        (None, "cpu cuda:1"),
        ("cpu", "cpu cpu"),
        (jittensor.device("cuda"), "cuda:0 cuda:0"),
        ("meta", "meta meta"),
        ({"cuda:1": "cuda:0"}, "cpu cuda:0"),
        (lambda storage, location: storage, "cpu cpu"),
        (lambda storage, location: storage.cuda(0) if location == "cpu" else None, "cuda:0 cuda:1"),
    ],
)
def test_map_location(map_location, expected):
    x = jittensor.tensor([1.0, 2.0])
    data = saved(jittensor, [x, x.to("cuda:1")])
    found = loaded(jittensor, data, map_location=map_location)
    assert [str(each.device) for each in found] == expected.split()
    assert all(each.is_meta or each.tolist() == [1, 2] for each in found)
    assert loaded(torch, data, map_location="cpu")[1].tolist() == [1, 2]


def test_sparse_tensors_map_to_meta():
    found = loaded(jittensor, saved(jittensor, value := samples.sparse(jittensor)), map_location="meta")
    assert [(each.is_meta, each.layout, each.shape) for each in found] == [(True, x.layout, x.shape) for x in value]


class Holey(io.FileIO):
    """It leaves a hole in place of a long run of zeros."""

    def write(self, data):
        if len(data) < 4096 or bytes(data) != bytes(len(data)):
            return super().write(data)
        self.seek(len(data), os.SEEK_CUR)
        return len(data)


@pytest.mark.parametrize("writer", [jittensor, torch])
def test_files_over_four_gibibytes(writer, tmp_path, pytestconfig):
    if not pytestconfig.getoption("--full"):
        pytest.skip("takes the checksum of 4 GiB")
    large = writer.frombuffer(mmap.mmap(-1, (1 << 32) + 64, mmap.MAP_PRIVATE), dtype=writer.uint8)
    with Holey(path := tmp_path / "large.pt", "w") as file:
        if writer is torch:  # it writes a record in one call
            with torch.serialization.skip_data():
                torch.save([large, torch.tensor([7])], path)
        else:
            writer.save([large, writer.tensor([7])], file)
    for reader in (jittensor, torch):
        first, second = reader.load(path, mmap=True)
        assert first.shape == large.shape and first[-1].item() == 0
        assert second.tolist() == [0 if writer is torch else 7] and second.data_ptr() % 64 == 0
