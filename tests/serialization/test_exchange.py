"""What one library saves, the other loads."""

import io
import pickle
import zipfile
from pathlib import Path

import pytest
import safetensors.torch
import torch

import jittensor
from jittensor.serialization import get_unsafe_globals_in_checkpoint, load_safetensors, safe_globals, save_safetensors
from tests.serialization import samples
from tests.serialization.samples import described, loaded, saved

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DIRECTIONS = pytest.mark.parametrize(
    ("writer", "reader"),
    [(torch, jittensor), (jittensor, torch), (jittensor, jittensor)],
    ids=["from_pytorch", "to_pytorch", "own"],
)
KINDS = [samples.dense, samples.plain, samples.every_dtype, samples.sparse, samples.quantized, samples.nested]
KEPT = Path(__file__).parent / "kept"


@DIRECTIONS
@pytest.mark.parametrize("make", KINDS)
def test_objects_arrive_whole(writer, reader, make):
    value = make(writer)
    assert described(loaded(reader, saved(writer, value))) == described(value)


@DIRECTIONS
def test_the_older_format_and_several_in_one_file(writer, reader):
    values = [make(writer) for make in (samples.dense, samples.plain, samples.sparse, samples.quantized)]
    file = io.BytesIO(b"".join([saved(writer, each, _use_new_zipfile_serialization=False) for each in values]))
    assert [described(reader.load(file)) for _ in values] == [described(each) for each in values]


@pytest.mark.parametrize("writer", [torch, jittensor])
@pytest.mark.parametrize("protocol", [1, 3, 4, 5])
@pytest.mark.parametrize("is_zip", [True, False])
def test_other_pickle_protocols(writer, protocol, is_zip):
    value = [samples.dense(writer), samples.plain(writer)]
    data = saved(writer, value, pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip)
    assert described(loaded(jittensor, data)) == described(value)


@pytest.mark.parametrize("reader", [torch, jittensor])
@pytest.mark.parametrize("step", [1, -1])
def test_one_storage_as_several_dtypes(reader, step):
    base = jittensor.tensor([1.0, -2.0])
    value = [base, base.view(jittensor.int32), base.view(jittensor.uint16)][::step]
    assert described(loaded(reader, saved(jittensor, value))) == described(value)


def model_of(lib):
    nn = lib.nn
    model = nn.Sequential(nn.Embedding(5, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Dropout(0.5), nn.Linear(4, 5))
    model[4].weight = model[0].weight
    return model


@DIRECTIONS
def test_state_of_a_model_and_its_optimizer(writer, reader):
    pairs = [(model := model_of(lib), lib.optim.AdamW(model.parameters())) for lib in (writer, reader)]

    def step(lib, model, optimizer):
        optimizer.zero_grad()
        model.eval()(lib.tensor([0, 1, 4])).sum().backward()
        optimizer.step()
        return torch.tensor(model[0].weight.tolist())

    step(writer, *pairs[0])
    states = loaded(reader, saved(writer, [each.state_dict() for each in pairs[0]]))
    assert states[0]._metadata == pairs[0][0].state_dict()._metadata
    assert states[0]["0.weight"].data_ptr() == states[0]["4.weight"].data_ptr()
    for each, state in zip(pairs[1], states, strict=True):
        each.load_state_dict(state)
    torch.testing.assert_close(step(reader, *pairs[1]), step(writer, *pairs[0]))


@DIRECTIONS
def test_whole_modules(writer, reader):
    model = model_of(writer).eval()
    data = saved(writer, model)
    with pytest.raises(pickle.UnpicklingError, match=r"torch\.nn\.modules\.container\.Sequential"):
        loaded(reader, data)
    with reader.serialization.safe_globals([type(each) for each in model_of(reader).modules()]):
        copies = [loaded(reader, data), loaded(reader, data, weights_only=False)]
    for copy in copies:
        assert isinstance(copy, reader.nn.Sequential) and repr(copy) == repr(model)
        assert copy[0].weight is copy[4].weight
        copy.register_forward_hook(lambda *arguments: None).remove()
        results = [each(lib.tensor([0, 3])).tolist() for lib, each in ((reader, copy), (writer, model))]
        torch.testing.assert_close(*map(torch.tensor, results))


@DIRECTIONS
def test_functions_and_named_results(writer, reader):
    value = [writer.relu, writer.nn.functional.gelu, writer.tensor([1.0, 2.0]).max(0)]
    relu, gelu, result = loaded(reader, saved(writer, value), weights_only=False)
    assert relu is reader.relu and gelu is reader.nn.functional.gelu and result.indices.item() == 1


def test_layers_and_optimizers_are_saved_under_pytorchs_own_paths():
    pairs = [
        (getattr(ours, name), getattr(theirs, name))
        for ours, theirs in ((jittensor.nn, torch.nn), (jittensor.optim, torch.optim))
        for name in dir(ours)
        if isinstance(getattr(ours, name), type) and hasattr(theirs, name)
    ]
    ours, theirs = map(list, zip(*pairs, strict=True))
    with torch.serialization.safe_globals(theirs):
        assert loaded(torch, saved(jittensor, ours)) == theirs
    assert loaded(jittensor, saved(torch, theirs), weights_only=False) == ours


def test_a_name_that_we_lack_is_named():
    with pytest.raises(pickle.UnpicklingError, match=r"torch\.ao\.nn\.quantized\.modules\.linear\.Linear, which"):
        loaded(jittensor, saved(torch, torch.ao.nn.quantized.Linear), weights_only=False)


class Tagged(jittensor.Tensor):
    pass


def test_subclasses_of_tensor_need_allowing():
    from jittensor.core.tensor import detached

    data = saved(jittensor, detached(jittensor.ones(2), Tagged))
    assert get_unsafe_globals_in_checkpoint(io.BytesIO(data)) == [f"{__name__}.Tagged"]
    with safe_globals([Tagged]):
        assert type(loaded(jittensor, data)) is Tagged
    with pytest.raises(pickle.UnpicklingError, match="Tagged"):
        loaded(jittensor, data)


def test_archives_that_were_zipped_again_or_have_no_checksums():
    value, again = samples.dense(torch), io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(saved(torch, value))) as old, zipfile.ZipFile(again, "w", 8) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name))
    torch.serialization.set_crc32_options(False)
    try:
        unchecked = saved(torch, value)
    finally:
        torch.serialization.set_crc32_options(True)
    for data in (again.getvalue(), unchecked):
        assert described(loaded(jittensor, data)) == described(value)


@DIRECTIONS
def test_mmap_is_aligned_and_private(writer, reader, tmp_path):
    value = samples.dense(writer)
    writer.save(value, path := tmp_path / "a.pt")
    before, found = path.read_bytes(), reader.load(path, mmap=True)
    assert described(found) == described(value)
    assert found["views"][0].data_ptr() % 64 == found["flipped"][0].data_ptr() % 64 == 0
    assert not found["views"][0].untyped_storage().resizable()
    found["views"][0].zero_()
    assert path.read_bytes() == before


@DIRECTIONS
def test_safetensors(writer, reader, tmp_path):
    # The library's module for PyTorch has no table entry for the last.
    lacking = {"complex32", "complex128"} | ({"float8_e8m0fnu"} if torch in (writer, reader) else set())
    value = {name: samples.of_dtype(writer, name) for name in sorted({*samples.DTYPES} - lacking)}
    value |= {"void": writer.empty(0, 2), "zero_d": writer.tensor(1.5)}
    path = tmp_path / "a.safetensors"
    (safetensors.torch.save_file if writer is torch else save_safetensors)(value, path, {"format": "pt"})
    found = (safetensors.torch.load_file if reader is torch else jittensor.load)(path)
    assert found.keys() == value.keys()
    assert all(described(found[name].clone()) == described(value[name].clone()) for name in value)


def test_safetensors_take_views_and_refuse_what_they_cannot_hold(tmp_path):
    x, path = jittensor.tensor([[1j, 2], [3, 4]]), tmp_path / "a.safetensors"
    value = {"a": x, "b": x.t(), "c": x.conj(), "d": x[1]}
    save_safetensors(value, path)
    for each in (x.to(jittensor.complex128), x.to("meta"), samples.sparse(jittensor)[0]):
        with pytest.raises(ValueError, match="cannot hold 'a'"):
            save_safetensors({"a": each}, path)
    assert {name: each.tolist() for name, each in load_safetensors(path).items()} == {
        name: each.tolist() for name, each in value.items()
    }
    assert load_safetensors(path, "meta")["a"].is_meta
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(RuntimeError, match="truncated or damaged"):
        load_safetensors(path)


@pytest.mark.parametrize("name", ["zip.pt", "stream.pt"])
def test_kept_checkpoints_still_load(name):
    """Never write these files again: they stand for those that users have."""
    assert described(jittensor.load(KEPT / name)) == described([make(jittensor) for make in KINDS])


def test_the_kept_safetensors_file_still_loads():
    expected = {name: samples.of_dtype(jittensor, name) for name in ("bfloat16", "float32", "float8_e4m3fn", "int64")}
    assert described(load_safetensors(KEPT / "weights.safetensors")) == described(expected)
