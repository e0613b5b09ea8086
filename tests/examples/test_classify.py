import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

import jittensor as jt
from tests.examples.test_training import EXAMPLES, load, run

PREPARATION = {
    "input_size": [3, 40, 40],
    "crop_pct": 0.8,
    "interpolation": "bicubic",
    "mean": [0.5, 0.4, 0.3],
    "std": [0.2, 0.3, 0.4],
}
CONFIG = {"architecture": "resnet18", "num_classes": 3, "pretrained_cfg": PREPARATION}
PIXELS = np.random.default_rng(0).integers(256, size=(50, 90, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def examples():
    """On jittensor, and on PyTorch."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLES)
        return load("classify"), load("classify", torch)


@pytest.fixture(scope="module")
def weights(examples, tmp_path_factory):
    torch.manual_seed(0)
    state = examples[1].ResNet18(3).state_dict()
    for each in state.values():
        if each.ndim == 1:
            each.add_(torch.rand_like(each) - 0.3)
    path = tmp_path_factory.mktemp("weights") / "model.safetensors"
    jt.serialization.save_safetensors({name: jt.from_dlpack(each) for name, each in state.items()}, path)
    return path


@pytest.fixture
def folder(weights, tmp_path):
    (tmp_path / weights.name).symlink_to(weights)
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    Image.fromarray(PIXELS).save(tmp_path / "my photo.png")
    return tmp_path


def logits_of(example, folder, image):
    pixels = example.prepare(
        example.read_image(image), example.read_preparation(example.read_json(folder, "config.json"))
    )
    return example.load_model(folder)(pixels[None])[0].detach().numpy()


def test_logits_and_ranking_are_pytorchs(examples, folder, capsys):
    got, want = [logits_of(example, folder, folder / "my photo.png") for example in examples]
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4)
    (folder / "labels").write_text("cat\r\ncafé au lait\r\ndog\r\n\r\n", "utf-8-sig")
    run("classify", folder / "my photo.png", "--model", folder, "--labels", folder / "labels", example=examples[0])
    rows = re.findall(r"([\d.]+)%  class (\d) +(.*)", capsys.readouterr().out)
    assert [row[1:] for row in rows] == [(str(i), ["cat", "café au lait", "dog"][i]) for i in np.argsort(-want)]
    assert float(rows[0][0]) == pytest.approx(100 * torch.tensor(want).softmax(0).max().item(), abs=0.02)


def name_in_transformers(name):
    name = re.sub(r"^layer(\d)\.", lambda match: f"resnet.encoder.stages.{int(match[1]) - 1}.layers.", name)
    for ours, theirs in [
        (r"^conv1", "resnet.embedder.embedder.convolution"), (r"^bn1", "resnet.embedder.embedder.normalization"),
        (r"conv1", "layer.0.convolution"), (r"bn1", "layer.0.normalization"), (r"^fc", "classifier.1"),
        (r"conv2", "layer.1.convolution"), (r"bn2", "layer.1.normalization"),
        (r"downsample\.0", "shortcut.convolution"), (r"downsample\.1", "shortcut.normalization"),
    ]:  # fmt: skip
        name = re.sub(ours, theirs, name)
    return name


def test_the_checkpoint_gives_the_logits_of_an_independent_resnet(examples, request):
    if not request.config.getoption("--full"):
        pytest.skip("downloads the model; pass --full")
    from sklearn.datasets import images
    from transformers import ResNetConfig, ResNetForImageClassification

    ours, theirs = examples
    folder = ours.find_folder(ours.MODEL, ours.FILES)
    config = ResNetConfig(layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], num_labels=1000)
    model, state = ResNetForImageClassification(config).eval(), torch.load(str(folder / "model.safetensors"))
    model.load_state_dict({name_in_transformers(name): each for name, each in state.items()})
    how = theirs.read_preparation(theirs.read_json(folder, "config.json"))
    assert (how.size, how.scaled) == (224, 235)
    for name, expected in [("china.jpg", 698), ("flower.jpg", 985)]:  # ImageNet's palace and daisy
        path = Path(images.__file__).with_name(name)
        got = logits_of(ours, folder, path)
        want = model(theirs.prepare(theirs.read_image(path), how)[None]).logits[0].detach()
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-4)
        assert expected in np.argsort(-got)[:5]


def test_an_image_is_scaled_cropped_and_normalized(examples):
    example, how = examples[0], examples[0].read_preparation(CONFIG)
    want = (PIXELS[5:45, 25:65] / 255 - PREPARATION["mean"]) / PREPARATION["std"]
    np.testing.assert_allclose(example.prepare(Image.fromarray(PIXELS), how), want.transpose(2, 0, 1), atol=1e-6)
    tall = Image.fromarray(PIXELS).resize((100, 131))
    want = example.prepare(tall.resize((50, 65), Image.Resampling.BICUBIC), how)
    np.testing.assert_array_equal(example.prepare(tall, how), want)


def test_images_are_read_as_a_viewer_shows_them(examples, tmp_path):
    def assert_shows(image, want, name="image.png", **options):
        image.save(tmp_path / name, **options)
        np.testing.assert_array_equal(examples[0].read_image(tmp_path / name), np.broadcast_to(want, PIXELS.shape))

    grey, exif = PIXELS[..., :1], Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for name in ("image.png", "image.tiff"):
        assert_shows(Image.fromarray(np.rot90(PIXELS)), PIXELS, name, exif=exif)
    assert_shows(Image.fromarray(grey[..., 0]), grey)
    assert_shows(Image.fromarray(grey[..., 0].astype(np.uint16) * 257), grey)
    assert_shows(Image.fromarray(PIXELS).convert("CMYK"), PIXELS, "image.tiff")
    is_seen = grey > 127
    assert_shows(Image.fromarray(np.dstack([PIXELS, is_seen * np.uint8(255)])), np.where(is_seen, PIXELS, 255))
    palette = Image.fromarray(is_seen[..., 0].astype(np.uint8))
    palette.putpalette([1, 2, 3, 200, 100, 0])
    assert_shows(palette, np.where(is_seen, [200, 100, 0], 255), transparency=0)


def test_a_bad_image_does_not_stop_the_others(examples, folder, capsys):
    (folder / "cut.png").write_bytes((folder / "my photo.png").read_bytes()[:2000])
    Image.new("L", (1, 5000)).save(folder / "thin.png")
    Image.new("F", (9, 9)).save(folder / "floats.tiff")
    bad = {"cut.png": "truncated", "thin.png": "1000 times", "floats.tiff": "32-bit", "config.json": "cannot identify"}
    with pytest.raises(SystemExit, match="1"):
        run("classify", *[folder / name for name in (*bad, "my photo.png")], "--model", folder, example=examples[0])
    out, err = capsys.readouterr()
    assert out.count("class ") == 3 and all(re.search(f"{name}: .*{cause}", err) for name, cause in bad.items())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"architecture": "resnet50"}, "architecture is 'resnet50'"),
        ({"num_classes": 10**12}, "num_classes"),
        ({"label_names": ["cat"]}, "each of the 3 classes"),
        ({"pretrained_cfg": {}}, "input_size"),
        ({"pretrained_cfg": PREPARATION | {"crop_mode": "squash"}}, "central square"),
    ],
)
def test_an_unsupported_config_is_explained(examples, folder, changes, message, capsys):
    (folder / "config.json").write_text(json.dumps(CONFIG | changes))
    with pytest.raises(SystemExit, match="2"):
        run("classify", folder / "my photo.png", "--model", folder, example=examples[0])
    assert message in capsys.readouterr().err
