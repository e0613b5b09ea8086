"""Say what images show, with a pretrained ResNet-18 in timm's format, from the model hub or a folder."""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from hub import find_folder, read_json, required
from PIL import Image, ImageOps

import jittensor as torch
from jittensor import nn
from jittensor.nn import functional as F

MODEL = "timm/resnet18.a1_in1k"
FILES = ["config.json", "model.safetensors"]
MAX_ASPECT = 1000  # the shorter side is enlarged before the crop, so a thin image would take gigabytes


class Block(nn.Module):
    """Two convolutions beside a shortcut. One that widens also halves the resolution."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = 1 if before == after else 2
        self.conv1, self.bn1 = nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after)
        self.conv2, self.bn2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend([nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return change.add_(self.downsample(x)).relu_()


class ResNet18(nn.Module):
    """The members have the checkpoint's names."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = [
            nn.Sequential(Block(max(64, width // 2), width), Block(width, width)) for width in (64, 128, 256, 512)
        ]
        self.fc = nn.Linear(512, classes)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        x = F.max_pool2d(self.bn1(self.conv1(images)).relu_(), 3, 2, 1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3)))


class Preparation(NamedTuple):
    """How the checkpoint wants its images: the shorter side scaled to `scaled`, then the central square of `size`."""

    size: int
    scaled: int
    resampling: Image.Resampling
    mean: np.ndarray
    std: np.ndarray


def read_preparation(config: dict[str, Any]) -> Preparation:
    try:
        given = config["pretrained_cfg"]
        size, share = given["input_size"][-1], given["crop_pct"]
        if given["input_size"] != [3, size, size] or given.get("crop_mode", "center") != "center":
            raise ValueError("only a central square of three channels is supported")
        if not (type(size) is int and 1 <= size <= 4096 and 0.25 <= share <= 1):
            raise ValueError("input_size must be from 1 to 4096, and crop_pct from 0.25 to 1")
        mean, std = [np.array(given[name], np.float32).reshape(3) for name in ("mean", "std")]
        return Preparation(size, int(size / share), Image.Resampling[str(given["interpolation"]).upper()], mean, std)
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"config.json: pretrained_cfg cannot be used: {error!r}") from error


def load_model(folder: Path, device: str = "cpu") -> ResNet18:
    config = read_json(folder, "config.json")
    architecture, classes = config.get("architecture"), config.get("num_classes")
    if architecture != "resnet18":
        raise ValueError(f"config.json: architecture is {architecture!r}, but only 'resnet18' is supported")
    weights = torch.load(str(required(folder, "model.safetensors")))
    if type(classes) is not int or "fc.bias" not in weights or weights["fc.bias"].shape != (classes,):
        raise ValueError(f"config.json: num_classes is {classes!r}, but the weights have no fc.bias of that length")
    model = ResNet18(classes)
    model.load_state_dict(weights)
    return model.to(device).eval()


def read_image(path: Path) -> Image.Image:
    """As a viewer shows it: upright, in RGB, and on white where it is transparent."""
    with Image.open(path) as stored:
        image = ImageOps.exif_transpose(stored)
    if image.mode in ("I", "F"):
        raise ValueError("its pixels are 32-bit numbers, of which no range is known; save it with 8 or 16 bits")
    if image.mode.startswith("I;16"):  # Pillow's conversion would clip these at 255
        levels = np.asarray(image)
        opacity = np.where(levels == image.info.get("transparency"), 0, 255)
        image = Image.fromarray(np.dstack([levels >> 8, opacity]).astype(np.uint8))
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def prepare(image: Image.Image, how: Preparation) -> torch.Tensor:
    if max(image.size) > MAX_ASPECT * min(image.size):
        raise ValueError(f"one of its sides is more than {MAX_ASPECT} times the other")
    scaled = image.resize([how.scaled * side // min(image.size) for side in image.size], how.resampling)
    left, top = [round((side - how.size) / 2) for side in scaled.size]
    pixels = np.asarray(scaled.crop((left, top, left + how.size, top + how.size)), np.float32)
    return torch.from_numpy((pixels / 255 - how.mean) / how.std).permute(2, 0, 1).contiguous()


def read_labels(path: Path | None, config: dict[str, Any]) -> list[str]:
    count = config["num_classes"]
    labels = path.read_text("utf-8-sig").rstrip().splitlines() if path else config.get("label_names") or [""] * count
    if not isinstance(labels, list) or len(labels) != count:
        raise ValueError(f"{path or 'label_names in config.json'} must list one name for each of the {count} classes")
    return labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("images", type=Path, nargs="+", help="in any format that Pillow reads")
    parser.add_argument("--model", default=MODEL, help="a folder, or a name on the model hub")
    parser.add_argument("--labels", type=Path, help="a text file with the name of each class on its own line")
    parser.add_argument("--top", type=int, default=5, help="how many classes to show")
    parser.add_argument("--device", default="cpu", help="where to run")
    args = parser.parse_args()
    if args.top < 1:
        parser.error("--top must be at least 1")
    try:
        folder = find_folder(args.model, FILES)
        model, config = load_model(folder, args.device), read_json(folder, "config.json")
        how, labels = read_preparation(config), read_labels(args.labels, config)
    except (OSError, ValueError, RuntimeError) as error:
        parser.error(str(error))

    failures = []
    for path in args.images:
        try:
            pixels = prepare(read_image(path), how)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            failures.append(f"{path}: {error}\n")
            continue
        with torch.no_grad():
            chances, classes = model(pixels[None].to(args.device))[0].softmax(0).topk(min(args.top, len(labels)))
        print(path)
        for chance, index in zip(chances.tolist(), classes.tolist(), strict=True):
            print(f"{chance:8.2%}  class {index:<4} {labels[index]}".rstrip())
    if failures:
        parser.exit(1, "".join(failures))


if __name__ == "__main__":
    main()
