"""Comparing results of jittensor with those of PyTorch."""

import numpy as np
import torch

import jittensor

TOLERANCES = {
    "float16": 4e-3,
    "bfloat16": 3e-2,
    "float32": 2e-5,
    "complex64": 2e-5,
    "float64": 1e-10,
    "complex128": 1e-10,
}


def short(constant):
    return str(constant).rpartition(".")[2]


def leaves(value):
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, list | tuple) else [value]


def to_numpy(tensor):
    return (tensor.float() if short(tensor.dtype) == "bfloat16" else tensor).numpy(force=True)


def assert_same(got, want, tolerance=1.0, values=True, precision=None):
    """The same structure, shapes, dtypes and values. `precision` names a dtype coarser than the results'."""
    got, want = leaves(got), leaves(want)
    assert len(got) == len(want)
    for ours, theirs in zip(got, want, strict=True):
        if not isinstance(theirs, torch.Tensor):
            assert short(ours) == short(theirs)
            continue
        assert isinstance(ours, jittensor.Tensor)
        assert (tuple(ours.shape), short(ours.dtype)) == (tuple(theirs.shape), short(theirs.dtype))
        assert theirs.is_conj() or not ours.is_conj(), "numpy() and view_as_real would refuse our result alone"
        if not values:
            continue
        a, b = to_numpy(ours), to_numpy(theirs)
        if short(theirs.dtype) in TOLERANCES:
            allowed = tolerance * max(TOLERANCES[short(theirs.dtype)], TOLERANCES.get(precision, 0))
            np.testing.assert_allclose(a, b, rtol=allowed, atol=allowed)
        else:
            np.testing.assert_array_equal(a, b)
