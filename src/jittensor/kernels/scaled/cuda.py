from __future__ import annotations

from functools import partial
from typing import Any

from jittensor.codegen.cuda.vocabulary import block_index
from jittensor.codegen.vocabulary import divide_unsigned
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.matmul import cuda
from jittensor.kernels.matmul.cuda_tiles import SIDE, THREADS, multiply_tile, tile_tools
from jittensor.kernels.matmul.matrices import Product, in_dtype, transposed
from jittensor.kernels.scaled import planners
from jittensor.kernels.scaled.groups import Groups, described, piece_of, slot_count
from jittensor.kernels.scaled.recipes import Blocks


def _multiply_groups(product: Product, groups: Groups, across: int, width: int, left: Any, right: Any) -> None:
    """A block takes one tile of a slot. The ends stay on the device, so the host does not wait for them."""
    slot = divide_unsigned(block_index(), across)
    first = (block_index() - slot * across) * SIDE
    piece, height, depth = piece_of(product, groups, slot, first)
    if height > 0:
        multiply_tile(piece, 0, 0, 0, height, groups.columns - first, depth, width, left, right)


def multiply_groups(plan: Plan, out: Buffer, a: Buffer, b: Buffer, ends: Buffer) -> None:
    product, groups = described(plan, out, a, b, ends, SIDE, SIDE)
    across = -(-groups.columns // SIDE)
    plan.launch_blocks(_multiply_groups, slot_count(groups) * across, THREADS, product, groups, across, *tile_tools(a))


def multiply(plan: Plan, out: Buffer, a: Buffer, b: Buffer) -> None:
    """float16 holds every float8 exactly, and tensor cores take it."""
    a, b = [in_dtype(plan, x, dtypes.float16) if x.dtype in dtypes.FLOAT8 else x for x in (a, b)]
    cuda.multiply(plan, out, a, b)


def multiply_scaled(plan: Plan, out: Buffer, a: Buffer, b: Buffer, scales: Buffer, blocks: Blocks) -> None:
    cuda.multiply(plan, out, a, transposed(planners.decoded(plan, transposed(b), scales, blocks)))


_KERNELS = planners.Kernels(multiply, multiply_scaled, multiply_groups)
scaled_mm = partial(planners.scaled_mm, _KERNELS)
scaled_mm_v2 = partial(planners.scaled_mm_v2, _KERNELS)
grouped_mm = partial(planners.grouped_mm, _KERNELS)
scaled_grouped_mm = partial(planners.scaled_grouped_mm, _KERNELS)
scaled_grouped_mm_v2 = partial(planners.scaled_grouped_mm_v2, _KERNELS)
