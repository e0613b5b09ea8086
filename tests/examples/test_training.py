import importlib.util
import re
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

import jittensor

EXAMPLES = Path(__file__).parents[2] / "examples"
TINY_GPT = ["--steps=40", "--width=16", "--layers=1", "--context=8", "--sample=30", "--learning-rate=0.02"]
PROSE = "A naïve café sells “crêpes”.\nIt closes at six.\n" * 20


def load(name, library=jittensor):
    """The example as a module, with `jittensor` standing for `library`."""
    spec = importlib.util.spec_from_file_location(name, EXAMPLES / f"{name}.py")
    example = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "jittensor", library)
        patch.setitem(sys.modules, "jittensor.nn", library.nn)
        spec.loader.exec_module(example)
    assert example.torch is library and example.F is library.nn.functional
    return example


def run(name, *arguments, example=None):
    with mock.patch("sys.argv", [name, *map(str, arguments)]):
        (example or load(name)).main()


def assert_trains_as_pytorch(name, make_model, batches, learning_rate, device):
    def losses(t, device):
        example = load(name, t)
        model = make_model(example).to(device)
        model.load_state_dict({key: t.tensor(value.numpy()) for key, value in weights.items()})
        optimizer = example.make_optimizer(model)
        tensors = [[t.tensor(array, device=device) for array in batch] for batch in batches]
        return [example.train_step(model, optimizer, *batch, learning_rate) for batch in tensors]

    torch.manual_seed(0)
    weights = make_model(load(name, torch)).state_dict()
    want = losses(torch, "cpu")
    assert len(want) == 20 and want[-1] < 0.8 * want[0]
    np.testing.assert_allclose(losses(jittensor, device), want, rtol=0, atol=1e-3)


def test_gpt_gives_pytorchs_losses(device):
    text = np.frombuffer(load("train_gpt").topics["formatstrings"].encode("ascii", "ignore"), "uint8").astype("int64")
    starts = np.random.default_rng(0).integers(len(text) - 65, size=(20, 4, 1))
    batches = [[windows] for windows in text[starts + np.arange(65)]]
    assert_trains_as_pytorch("train_gpt", lambda example: example.GPT(128, 64, 128, 4, 4), batches, 1e-3, device)


def test_convnet_gives_pytorchs_losses(device):
    images, _, labels, _ = [part.numpy() for part in load("train_digits").load_data("cpu")]
    batches = [[images[start : start + 32], labels[start : start + 32]] for start in range(0, 640, 32)]
    assert_trains_as_pytorch("train_digits", lambda example: example.make_model(16), batches, 0.02, device)


def assert_cuda_trains_as_the_cpu(losses, last_digit):
    """One seed gives both the same weights and batches."""
    want = losses("cpu")
    assert want[-1] < 0.9 * want[0]
    np.testing.assert_allclose(losses("cuda"), want, rtol=0, atol=1.5 * last_digit)


def test_gpt_gives_the_cpus_losses_on_cuda(tmp_path, capsys):
    def losses(device):
        run("train_gpt", path, *TINY_GPT, "--steps=12", "--batch-size=4", "--sample=10", "--device", device)
        log, _, samples[device] = capsys.readouterr().out.partition("writing:")
        return [float(loss) for loss in re.findall(r"held-out loss ([\d.]+)", log)]

    samples = {}
    (path := tmp_path / "text").write_text(PROSE, "utf-8")
    assert_cuda_trains_as_the_cpu(losses, 1e-3)
    assert samples["cuda"] == samples["cpu"]


def test_digits_give_the_cpus_losses_on_cuda(capsys):
    def losses(device):
        # A few images of each part, since the emulator is slow.
        load_data = example.load_data
        with mock.patch.object(example, "load_data", lambda device: [part[:64] for part in load_data(device)]):
            run("train_digits", "--epochs=3", "--channels=4", "--batch-size=16", "--device", device, example=example)
        return [float(loss) for loss in re.findall(r"training loss ([\d.]+)", capsys.readouterr().out)]

    example = load("train_digits")
    assert_cuda_trains_as_the_cpu(losses, 1e-4)


def test_digits_pass_97_percent(capsys, device):
    run("train_digits", "--device", device)
    assert float(re.findall(r"accuracy ([\d.]+)%", capsys.readouterr().out)[-1]) > 97


@pytest.mark.parametrize("has_file", [False, True])
def test_gpt_learns_and_writes(has_file, tmp_path, capsys, device):
    (path := tmp_path / "my notes.txt").write_text(PROSE, "utf-8")
    run("train_gpt", *[path] * has_file, *TINY_GPT, "--device", device)
    log, _, sample = capsys.readouterr().out.partition("writing:\n\n")
    losses = [float(loss) for loss in re.findall(r"held-out loss ([\d.]+)", log)]
    assert losses[-1] < losses[0] - 1 and len(sample) == 32
    assert not has_file or set(sample) <= set(PROSE)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_is_read_however_it_was_saved(encoding, newline, tmp_path):
    (path := tmp_path / "text").write_text(PROSE, encoding, newline=newline)
    assert load("train_gpt").read_text(path) == PROSE


def test_the_shortest_text_allowed_trains(tmp_path, capsys):
    (path := tmp_path / "text").write_text(PROSE[:90], "utf-8")
    run("train_gpt", path, *TINY_GPT)
    assert "step    40" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "No such file"), (b"", "too short"), (b"x" * 89, "too short"), (bytes(range(256)), "not plain text")],
    ids=["missing", "empty", "short", "binary"],
)
def test_a_bad_file_is_explained(content, message, tmp_path, capsys):
    if content is not None:
        (tmp_path / "text").write_bytes(content)
    with pytest.raises(SystemExit, match="2"):
        run("train_gpt", tmp_path / "text", *TINY_GPT)
    assert message in capsys.readouterr().err
