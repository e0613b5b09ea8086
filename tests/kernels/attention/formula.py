"""Attention within sequences by its formula, one sequence at a time, in PyTorch's float64."""

import math
from itertools import accumulate

import numpy as np
import torch

import jittensor as jt


def offsets_of(lengths, first=0):
    return list(accumulate(lengths, initial=first))


def attend(query, key, value, *, left=-1, right=-1, from_end=True, slopes=None, bias=None, scale=None, kept=None):
    """One sequence, as [rows, heads, features]. Returns its result, and its logsumexp as [heads, rows]."""
    queries, keys, group = len(query), len(key), query.shape[1] // key.shape[1]
    key, value = key.repeat_interleave(group, 1), value.repeat_interleave(group, 1)
    scores = torch.einsum("ihd,jhd->hij", query, key) * (query.shape[-1] ** -0.5 if scale is None else scale)
    ahead = torch.arange(keys) - torch.arange(queries)[:, None] - (keys - queries) * from_end
    if slopes is not None:
        scores = scores - slopes[:, None, None] * ahead.abs()
    if bias is not None:
        scores = scores + bias[..., :queries, :keys]
    hidden = (ahead < -left) & (left >= 0) | (ahead > right) & (right >= 0)
    weights = scores.exp().masked_fill(hidden, 0)
    totals = weights.sum(-1, keepdim=True)
    weights = weights / torch.where(totals == 0, 1, totals)
    if kept is not None:
        weights = weights * kept[..., :queries, :keys]
    return torch.einsum("hij,jhd->ihd", weights, value), totals[..., 0].log().detach()


def attend_packed(query, key, value, query_offsets, key_offsets, used=None, each=None, **options):
    """`each` has options with a first dimension for the sequences. Rows of no sequence give zeros, and -inf."""
    output = query.new_zeros(*query.shape[:-1], value.shape[-1])
    logsumexp = query.new_full((query.shape[1], len(query)), -math.inf)
    for index in range(len(query_offsets) - 1):
        rows, first = slice(*query_offsets[index : index + 2]), key_offsets[index]
        seen = slice(first, key_offsets[index + 1] if used is None else first + used[index])
        own = {name: x[index] for name, x in (each or {}).items()}
        output[rows], logsumexp[:, rows] = attend(query[rows], key[seen], value[seen], **options, **own)
    return output, logsumexp


def randn(*shape, dtype="float32"):
    """Numbers that `dtype` holds exactly."""
    return torch.randn(shape).to(getattr(torch, dtype)).double().requires_grad_()


def ours(x, device, dtype="float32"):
    if isinstance(x, list):
        return jt.tensor(x, dtype=jt.int32, device=device)
    return jt.from_numpy(x.detach().numpy()).to(device, getattr(jt, dtype)).requires_grad_(x.requires_grad)


def assert_close(got, want, tolerance=2e-5):
    for found, wanted in zip(got, want, strict=True):
        wanted = wanted.detach().numpy()
        allowed = tolerance * max(1, np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
        assert found.shape == wanted.shape
        np.testing.assert_allclose(found.double().numpy(force=True), wanted, rtol=0, atol=allowed, equal_nan=False)
