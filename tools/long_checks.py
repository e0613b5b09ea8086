"""Checks that are too large or too long for the tests. Each prints its figures, and the status is 1 if any fails.

python tools/long_checks.py large      tensors of over 2**31 elements; it holds three of 2 GiB at once
python tools/long_checks.py eager      memory over 10,000 training steps, each of a new shape
python tools/long_checks.py compiled   the same under `compile`, which traces a shape only if it repeats: see --repeats
"""

from __future__ import annotations

import argparse
import random
import resource
import statistics
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

import jittensor as torch
from jittensor import nn
from jittensor.nn import functional

# A prime, so that an offset that has wrapped at 2**31 or 2**32 finds another value.
PERIOD = 251
# Between the last two quarters of a run. The caches of plans and shapes fill and empty before then.
MAX_GROWTH_MIB = 5


def same(tensor: Any, array: np.ndarray) -> bool:
    """In slabs, so that NumPy needs no third copy."""
    ours, step = tensor.numpy(), max(1, len(array) // 64)
    slabs = [slice(start, start + step) for start in range(0, len(array), step)]
    return ours.shape == array.shape and all(np.array_equal(ours[each], array[each]) for each in slabs)


def large_results(rows: int, columns: int) -> Iterator[tuple[str, bool]]:
    """NumPy makes the data and is the oracle."""
    count = rows * columns
    array = np.tile(np.arange(PERIOD, dtype=np.uint8), count // PERIOD + 1)[:count]
    array[-3] = 255
    table, places = array.reshape(rows, columns), [0, 2**31 - 1, 2**31, count - 3, -1]
    flat = torch.from_numpy(array)
    grid = flat.view(rows, columns)
    yield "sum", flat.sum().item() == array.sum(dtype=np.int64)
    yield "sum of rows", same(grid.sum(1), table.sum(1, dtype=np.int64))
    yield "sum of columns", same(grid.sum(0), table.sum(0, dtype=np.int64))
    yield "max and argmax", (flat.max().item(), flat.argmax().item()) == (255, count - 3)
    yield "elements", [flat[place].item() for place in places] == array[places].tolist()
    yield "index by a tensor", same(flat[torch.tensor(places)], array[places])
    yield "gather", same(flat.gather(0, torch.tensor(places[:-1])), array[places[:-1]])
    yield "index_select", same(grid.index_select(0, torch.tensor([rows - 1, 1])), table[[-1, 1]])
    yield "index of a transpose", same(grid.t()[torch.tensor([columns - 3, 0])], table.T[[-3, 0]])
    yield "strided slice", same(flat[7::1_000_003].clone(), array[7::1_000_003])
    yield "transpose", same_transposed(grid.t().contiguous(), table)
    yield "flip", same(flat.flip(0), array[::-1])
    yield "cat", same(torch.cat([flat[:5], flat[5:]]), array)
    copy = flat.clone()
    yield "clone", same(copy, array) and torch.equal(copy, flat)
    copy[torch.tensor([2**31, count - 1])] = 254
    yield "index_put", (copy.numpy()[[2**31, count - 1]] == 254).all() and not torch.equal(copy, flat)
    differs = copy != flat
    yield "comparison", differs.sum().item() == 2 and differs.any().item()
    yield "nonzero", differs.nonzero().tolist() == [[2**31], [count - 1]]
    yield "index by a mask", same(flat[differs], array[[2**31, count - 1]])
    yield "count of a mask", differs.logical_not_().count_nonzero().item() == count - 2
    del differs
    yield "fill", copy.fill_(3).sum().item() == 3 * count
    yield "broadcast", same(copy.view(rows, columns).copy_(grid[-1]), np.broadcast_to(table[-1], table.shape))


def same_transposed(tensor: Any, table: np.ndarray) -> bool:
    """In tiles, since NumPy reads a transpose slowly."""
    ours, side = tensor.numpy(), 512
    downs, acrosses = ([slice(start, start + side) for start in range(0, size, side)] for size in table.shape)
    tiles = (np.array_equal(ours[across, down], table[down, across].T) for down in downs for across in acrosses)
    return ours.shape == table.shape[::-1] and all(tiles)


def check_large(rows: int, columns: int) -> bool:
    if rows * columns < 2**31 + 8:
        sys.exit("the tensor must have more than 2**31 elements")
    print(f"uint8, {rows:,} x {columns:,} = {rows * columns:,} elements")
    verdicts = []
    for name, is_right in large_results(rows, columns):
        print(f"  {name:22} {'right' if is_right else 'WRONG'}", flush=True)
        verdicts.append(is_right)
    return all(verdicts)


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.norm = nn.Embedding(50, 16), nn.LayerNorm(16)
        self.hidden, self.head = nn.Linear(16, 32), nn.Linear(32, 10)

    def forward(self, tokens: Any) -> Any:
        return self.head(self.hidden(self.norm(self.embedding(tokens))).relu().mean(1))


def resident_mib() -> float:
    """It needs Linux."""
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * resource.getpagesize() / 2**20


def check_memory(steps: int, repeats: int, is_compiled: bool) -> bool:
    torch.manual_seed(0)
    model = Model()
    optimizer = torch.optim.AdamW(model.parameters())

    def step(tokens: Any, targets: Any) -> Any:
        optimizer.zero_grad()
        loss = functional.cross_entropy(model(tokens), targets)
        loss.backward()
        optimizer.step()
        return loss.detach()

    run, side, sizes = torch.compile(step) if is_compiled else step, int(steps**0.5) + 1, []
    shapes = random.Random(0).sample(range(side * side), steps)
    for number in range(steps):
        batch, length = divmod(shapes[number // repeats], side)
        run(torch.randint(50, (batch + 1, length + 1)), torch.randint(10, (batch + 1,))).item()
        sizes.append(resident_mib())
    quarters = [statistics.mean(sizes[steps * n // 4 : steps * (n + 1) // 4]) for n in range(4)]
    print(f"{steps:,} steps; mean resident MiB in each quarter:", *(f"{each:.1f}" for each in quarters))
    return quarters[3] - quarters[2] <= MAX_GROWTH_MIB


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=["large", "eager", "compiled"])
    parser.add_argument("--shape", type=int, nargs=2, default=(46_411, 46_399), help="of the large tensor")
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=1, help="how many steps in a row have each shape")
    options = parser.parse_args()
    started = time.process_time()
    if options.check == "large":
        has_passed = check_large(*options.shape)
    else:
        has_passed = check_memory(options.steps, options.repeats, options.check == "compiled")
    print(f"{'passed' if has_passed else 'FAILED'} in {time.process_time() - started:.0f} s of processor time")
    return int(not has_passed)


if __name__ == "__main__":
    sys.exit(main())
