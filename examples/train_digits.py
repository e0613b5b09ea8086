"""Train a small convolutional network on scikit-learn's 8x8 handwritten digits, and test it on a held-out quarter."""

import argparse
import math

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import tqdm

import jittensor as torch
from jittensor import nn
from jittensor.nn import functional as F


def load_data(device: str) -> list[torch.Tensor]:
    """Training images, held-out images, training labels and held-out labels."""
    digits = load_digits()
    images = (digits.images[:, None] / 16).astype("float32")
    parts = train_test_split(images, digits.target, test_size=0.25, stratify=digits.target, random_state=0)
    return [torch.tensor(part, device=device) for part in parts]


def make_model(channels: int) -> nn.Module:
    """Smooth throughout: at the kinks of ReLU or max pooling, rounding alone can send two runs different ways."""

    def stage(before: int, after: int) -> list[nn.Module]:
        return [nn.Conv2d(before, after, 3, padding=1, bias=False), nn.BatchNorm2d(after), nn.SiLU()]

    return nn.Sequential(
        *stage(1, channels),
        *stage(channels, 2 * channels),
        nn.AvgPool2d(2),
        *stage(2 * channels, 2 * channels),
        nn.Flatten(),
        nn.Linear(2 * channels * 4 * 4, 10),
    )


def make_optimizer(model: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.SGD(model.parameters(), momentum=0.9, weight_decay=5e-4)


def train_step(
    model: nn.Module, optimizer: torch.optim.Optimizer, images: torch.Tensor, labels: torch.Tensor, learning_rate: float
) -> float:
    for group in optimizer.param_groups:
        group["lr"] = learning_rate
    optimizer.zero_grad()
    loss = F.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    return loss.item()


@torch.no_grad()
def accuracy(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> float:
    return (model(images).argmax(1) == labels).sum().item() / len(labels)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--epochs", type=positive, default=10, help="passes over the training images")
    parser.add_argument("--batch-size", type=positive, default=32, help="images in a step")
    parser.add_argument("--channels", type=positive, default=16, help="of the first convolution")
    parser.add_argument("--learning-rate", type=float, default=0.02, help="at the start; it falls to zero")
    parser.add_argument("--seed", type=int, default=0, help="of the weights and the order of the images")
    parser.add_argument("--device", default="cpu", help="where to train")
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    images, held_out_images, labels, held_out_labels = load_data(args.device)
    model = make_model(args.channels).to(args.device)
    optimizer = make_optimizer(model)
    for epoch in tqdm(range(args.epochs), unit="epoch", disable=None):
        learning_rate = args.learning_rate * (1 + math.cos(math.pi * epoch / args.epochs)) / 2
        batches = torch.randperm(len(images), device=args.device).split(args.batch_size)
        batches = batches[: max(1, len(images) // args.batch_size)]  # a short last batch would be a noisy step
        model.train()
        losses = [train_step(model, optimizer, images[batch], labels[batch], learning_rate) for batch in batches]
        score = accuracy(model.eval(), held_out_images, held_out_labels)
        tqdm.write(f"epoch {epoch + 1:2}: training loss {sum(losses) / len(losses):.4f}, held-out accuracy {score:.2%}")


if __name__ == "__main__":
    main()
