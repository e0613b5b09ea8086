"""What `jittensor warm` runs by default: a few steps of common models, at sizes that reach the usual kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jittensor as torch
from jittensor import nn, optim
from jittensor.nn import functional as F


def _train(model: Any, inputs: torch.Tensor, optimizer: Any) -> None:
    for _ in range(2):
        optimizer.zero_grad()
        logits = model(inputs).flatten(0, -2)
        targets = torch.randint(logits.shape[1], logits.shape[:1], device=inputs.device)
        loss = F.cross_entropy(logits, targets)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        loss.item()
    with torch.no_grad():
        logits = model.eval()(inputs).flatten(0, -2)
        F.cross_entropy(logits, targets)
        hits = logits.argmax(-1) == targets
        hits.float().mean().item(), hits.sum().item()
    model.train()


def perceptron(dtype: torch.dtype, device: str) -> None:
    for batch, width in ((256, 256), (32, 128), (7, 50)):
        layers = (nn.Linear(64, width), nn.ReLU(), nn.Linear(width, width), nn.Dropout(0.1), nn.Linear(width, 10))
        model = nn.Sequential(*layers).to(device, dtype)
        _train(model, torch.randn(batch, 64, dtype=dtype, device=device), optim.SGD(model.parameters(), lr=0.1))


def convnet(dtype: torch.dtype, device: str) -> None:
    for channels, width, side, activation, pool in (
        (3, 32, 32, nn.ReLU, nn.MaxPool2d),
        (1, 16, 8, nn.SiLU, nn.AvgPool2d),
    ):
        model: Any = nn.Sequential()
        for before, after in ((channels, width), (width, 2 * width), (2 * width, 128)):
            model.extend([nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), activation(), pool(2)])
        model.extend([nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(512, 10)]).to(device, dtype)
        _train(
            model, torch.randn(32, channels, side, side, dtype=dtype, device=device), optim.AdamW(model.parameters())
        )


def transformer(dtype: torch.dtype, device: str) -> None:
    block = nn.TransformerEncoderLayer(128, 4, 512, 0.0, "gelu", batch_first=True, norm_first=True)
    model = nn.Sequential(nn.Embedding(100, 128), block, nn.LayerNorm(128), nn.Linear(128, 100, bias=False)).to(
        device, dtype
    )
    for batch, length in ((8, 128), (1, 5)):
        _train(model, torch.randint(100, (batch, length), device=device), optim.AdamW(model.parameters(), fused=True))


def causal_attention(dtype: torch.dtype, device: str) -> None:
    for length in (128, 64, 20, 3, 1):
        packed = torch.randn(2, length, 3 * 128, dtype=dtype, device=device, requires_grad=True)
        query, key, value = [each.view(2, length, 4, 32).transpose(1, 2) for each in packed.split(128, dim=2)]
        mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        (mixed.transpose(1, 2).reshape(2, length, 128) + packed[0, :, :128]).square().mean().backward()


def generation(dtype: torch.dtype, device: str) -> None:
    weight, tokens = torch.randn(128, 128, dtype=dtype, device=device), torch.tensor([[1, 2]], device=device)
    keys = torch.randn(1, 4, 64, 32, dtype=dtype, device=device)
    for _ in range(8):
        x = F.rms_norm(F.embedding(tokens, weight), (128,), weight[0])
        x = F.rms_norm(x, (128,))
        x = F.silu(F.linear(x, weight)) * F.linear(x, weight, weight[0])
        x = F.scaled_dot_product_attention(x[:, -1].view(1, 4, 1, 32), keys, keys).reshape(1, 128)
        logits = F.linear(x, weight) / 0.8
        logits = logits.masked_fill(logits < logits.topk(10).values[:, -1:], -torch.inf)
        tokens = torch.cat([tokens, torch.multinomial(logits.softmax(-1).nan_to_num(1.0), 1)], dim=1)


def optimizers(dtype: torch.dtype, device: str) -> None:
    model = nn.Sequential(nn.Linear(16, 32), nn.Tanh(), nn.Linear(32, 1), nn.Sigmoid()).to(device, dtype)
    inputs = torch.rand(64, 16, dtype=dtype, device=device)
    for optimizer in (
        optim.SGD(model.parameters(), lr=0.1, momentum=0.9),
        optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=1e-4),
        optim.Adam(model.parameters()),
        optim.AdamW(model.parameters(), weight_decay=0.0),
    ):
        for _ in range(2):
            F.mse_loss(model(inputs), inputs[:, :1]).backward()
            optimizer.step()


def batches(dtype: torch.dtype, device: str) -> None:
    rows = torch.tensor([[0.5] * 64] * 300, dtype=torch.float64).to(device, dtype)
    rows = (rows - rows.mean()) / (rows.std() + 1e-5)
    tokens = torch.tensor(list(range(300)), device=device)
    order = torch.randperm(300, device=device)[:32]
    windows = torch.randint(200, (32, 1), device=device) + torch.arange(64, device=device)
    rows[order], tokens[order], tokens[windows][:, 1:].contiguous(), tokens[windows + 1]
    for source in (tokens, rows):
        for parts in (2, 10, 100):
            torch.cat(source.chunk(parts)), torch.stack(source.chunk(parts))
        source.t().contiguous()
    nn.init.normal_(rows, std=0.02), torch.zeros(8, dtype=torch.int64, device=device), (rows * 2).sum(0), rows.max(1)


def compiled_steps(dtype: torch.dtype, device: str) -> None:
    """For the CPU. Most fused kernels are a program's own, but these come in every transformer."""
    layers = nn.LayerNorm(64), nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64), nn.ReLU(), nn.Linear(64, 64)
    model = nn.ModuleList([nn.Embedding(100, 64), nn.Embedding(64, 64), nn.Sequential(*layers)]).to(device, dtype)
    optimizer = optim.AdamW(model.parameters())

    @torch.compile
    def step(tokens: torch.Tensor) -> None:
        optimizer.zero_grad()
        x = model[0](tokens) + model[1](torch.arange(tokens.shape[1], device=device))
        F.cross_entropy((x + model[2](x)).flatten(0, 1), tokens.flatten()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    for shape in ((16, 64), (2, 3)):
        step(torch.randint(64, shape, device=device))


def size_classes(dtype: torch.dtype, device: str) -> None:
    """CUDA kernels are specialised for the length and alignment of rows, and for the length of lists."""
    for classes in (27, 65, 101, 256, 1000, 32000, 50257):
        bias = torch.zeros(classes, dtype=dtype, device=device, requires_grad=True)
        logits = torch.zeros(4, 256 if classes <= 1000 else 1, classes, dtype=dtype, device=device) + bias
        targets = torch.zeros(logits.shape[:2], dtype=torch.int64, device=device)
        F.cross_entropy(logits.flatten(0, 1), targets.flatten()).backward()
        logits.softmax(-1)
    for count in (2, 8, 24, 40, 100):
        weights = [torch.zeros(4, dtype=dtype, device=device, requires_grad=True) for _ in range(count)]
        torch.cat(weights).sum().backward()
        nn.utils.clip_grad_norm_(weights, 1.0)
        optim.AdamW(weights, fused=True).step()
        optim.SGD(weights, lr=0.1, momentum=0.9).step()
        for length in (1000, 1001):
            torch.cat([torch.zeros(length, dtype=torch.int64, device=device)] * count)


# The slowest to compile come first, and neighbours share few kernels, since they run at the same time.
WORKLOADS: tuple[Callable[[torch.dtype, str], None], ...] = (
    convnet, causal_attention, batches, transformer, generation, perceptron, optimizers,
)  # fmt: skip
