"""Sequences as a padded batch under a mask, for the derivatives that only attention's plain formula has."""

from __future__ import annotations

import math
from typing import Any

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.attention.meta import limits_for


class Side:
    """The queries or the keys: `rows[s, i]` is where a sequence has its row i, if `is_present[s, i]`."""

    def __init__(
        self, x: Tensor, count: int, longest: int, offsets: Any, counts: Any = None, pages: Any = None
    ) -> None:
        self.shape, self.places = x.shape[:-2], aten.arange(longest, device=x.device)
        if counts is None:
            counts = self.places.new_full((count,), longest) if offsets is None else offsets[1:] - offsets[:-1]
        self.counts = counts.view(count, 1)
        self.is_present = self.places < self.counts
        if pages is not None:
            page = (self.places // x.shape[1]).clamp(max=pages.shape[1] - 1)
            rows = pages[:, page].long() * x.shape[1] + self.places % x.shape[1]
        else:
            firsts = aten.arange(count, device=x.device) * longest if offsets is None else offsets[:-1]
            rows = firsts.view(count, 1) + self.places
        # Padding has a row of its own, after the others.
        self.rows = aten.where(self.is_present, rows, math.prod(self.shape))

    def pad(self, x: Tensor) -> Tensor:
        """[sequences, heads, longest, features], with zeros after each sequence."""
        return aten.constant_pad_nd(x.flatten(0, -3), (0, 0, 0, 0, 0, 1))[self.rows].transpose(1, 2)

    def unpad(self, x: Tensor) -> Tensor:
        rows = x.transpose(1, 2).flatten(0, 1)
        sums = rows.new_zeros((math.prod(self.shape) + 1, *rows.shape[1:])).index_add(0, self.rows.flatten(), rows)
        return sums[:-1].unflatten(0, self.shape)


def padded_form(
    query: Tensor, key: Tensor, bias: Any, slopes: Any, given: Any, limits: Any
) -> tuple[Side, Side, Tensor]:
    """The two sides, and the mask to add. The forward pass has checked the offsets, counts and pages in `given`."""
    query_offsets, *of_keys = given
    limits = limits_for(query.shape, key.shape, given[-1], limits)
    count = query.shape[0] if query_offsets is None else query_offsets.numel() - 1
    queries, keys = (
        Side(query, count, limits.most_queries, query_offsets),
        Side(key, count, limits.most_keys, *of_keys),
    )
    diagonals = queries.places + (keys.counts - queries.counts) * limits.is_from_end
    ahead = keys.places - diagonals.unsqueeze(-1)
    is_seen = (ahead >= -limits.left) & (ahead <= limits.right) & queries.is_present.unsqueeze(2)
    added = query.new_zeros((), dtype=dtypes.compute_type(query.dtype))
    if slopes is not None:
        added = -slopes.detach().to(added.dtype)[..., None, None] * ahead.abs().unsqueeze(1)
    is_seen = (is_seen & keys.is_present.unsqueeze(1)).unsqueeze(1)
    return queries, keys, aten.where(is_seen, added if bias is None else added + bias, -math.inf)
