"""Compares the dtypes that autocast gives with PyTorch's, over its operator database, and runs each backward pass.

    python -m tests.amp.sweep cpu|cuda [PATTERN,...]

So that little is compiled, jittensor's tensors are on the meta device, which stands in for the one named. An operator
that needs data runs on the CPU. PyTorch's CUDA tensors are its fake ones, so no GPU is needed.
"""

import contextlib
import itertools
import logging
import sys
import warnings
from functools import partial

import torch
from torch._subclasses import FakeTensorMode
from torch.utils._pytree import tree_map_only

import jittensor
from jittensor.amp import _casting, _state
from tests.conformance import opinfo_score as score

SAMPLES = 4


def variants(sample, lower):
    """All in float32, all in the lower precision, and only the first tensor in it."""
    for count in (0, sys.maxsize, 1):
        numbers = itertools.count()

        def lowered(x, count=count, numbers=numbers):
            return x.to(lower) if x.dtype is torch.float32 and next(numbers) < count else x

        yield tree_map_only(torch.Tensor, lowered, ((sample.input, *sample.args), sample.kwargs))


def dtypes_of(lib, op, call):
    return [score.short(x.dtype) for x in score.leaves(score.forward(lib, op, *call)) if isinstance(x, lib.Tensor)]


def expected(op, call, device, enabled):
    with contextlib.nullcontext() if device == "cpu" else FakeTensorMode(allow_non_fake_inputs=True):
        if device == "cuda":
            call = tree_map_only(torch.Tensor, lambda x: torch.empty(x.shape, dtype=x.dtype, device="cuda"), call)
        torch.set_autocast_enabled(device, enabled)
        try:
            return dtypes_of(torch, op, call)
        finally:
            torch.set_autocast_enabled(device, False)


def found(op, call, device, enabled):
    for place in ("meta", "cpu"):
        carried = score.carry(jittensor, call, place)
        with _state.using(_casting.Settings(frozenset([device] if enabled else []))):
            try:
                return dtypes_of(jittensor, op, carried)
            except Exception as error:
                failure = f"{type(error).__name__}: {error}"[:150]
    return failure


def backward_failure(op, call, device):
    """The error of a backward pass that fails inside the block, though it succeeds after it."""
    call = tree_map_only(torch.Tensor, lambda x: x.detach().requires_grad_(x.is_floating_point()), call)
    autocasting = partial(_state.using, _casting.Settings(frozenset([device])))
    for place in ("meta", "cpu"):
        try:
            carried = score.carry(jittensor, call, place)
            inputs = [x for x in score.leaves(carried) if isinstance(x, jittensor.Tensor) and x.requires_grad]
            with autocasting():
                results = [y for y in score.leaves(score.forward(jittensor, op, *carried)) if y.requires_grad]
            weights = [jittensor.ones_like(y) for y in results]
            jittensor.autograd.grad(results, inputs, weights, retain_graph=True, allow_unused=True)
        except Exception:
            continue
        try:
            with autocasting():
                jittensor.autograd.grad(results, inputs, weights, allow_unused=True)
        except Exception as error:
            return f"backward: {type(error).__name__}: {error}"[:200]
        break
    return ""


def first_difference(op, device):
    """None if PyTorch runs no sample, and "" if all agree. A call whose dtypes differ without autocast is left out."""
    outcome = None
    samples = list(itertools.islice(op.sample_inputs("cpu", torch.float32), 40))
    for sample in samples[:: len(samples) // SAMPLES + 1]:
        for call in variants(sample, torch.get_autocast_dtype(device)):
            try:
                want = expected(op, call, device, True)
            except Exception:
                continue
            outcome = ""
            if (got := found(op, call, device, True)) != want:
                given = [score.short(x.dtype) for x in score.leaves(call) if isinstance(x, torch.Tensor)]
                with contextlib.suppress(Exception):
                    if (expected(op, call, device, False), found(op, call, device, False)) == (want, got):
                        continue
                return f"{given} gave {got}, not {want}"
            if op.supports_autograd and (failure := backward_failure(op, call, device)):
                return failure
    return outcome


def main(device, patterns="*"):
    warnings.simplefilter("ignore")
    logging.disable()
    _casting.device_type_of = lambda *_: device
    is_eligible = _casting.is_eligible
    _casting.is_eligible = lambda value, _: is_eligible(value, "meta") or is_eligible(value, "cpu")
    outcomes = {}
    for op in score.op_db:
        is_chosen = score.matches(op.full_name, patterns.split(",")) and torch.float32 in op.supported_dtypes("cpu")
        if is_chosen and not score.matches(op.full_name, score.OUT_OF_SCOPE):
            outcomes[op.full_name] = first_difference(op, device)
            if outcomes[op.full_name]:
                print(op.full_name, outcomes[op.full_name], flush=True)
    ran = [outcome for outcome in outcomes.values() if outcome is not None]
    print(f"{device}: {ran.count('')} of {len(ran)} entries agree")


if __name__ == "__main__":
    main(*sys.argv[1:])
