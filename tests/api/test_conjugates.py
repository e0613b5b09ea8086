"""Conjugate and negative views: they share memory, and nothing reads that memory as if it were plain."""

import copy
import pickle

import numpy as np
import pytest
import torch

import jittensor
from tests.compare import assert_same

VALUES = [[1 + 2j, 3 - 1j], [-2j, 0.5 + 4j]]


def assign(t, view):
    view[0] = 5j
    view.imag[1] += 1


WRITES = {
    "in place": lambda t, view: view.mul_(1j) is view,
    "out": lambda t, view: t.add(t.ones(2, 2) * 1j, 2, out=view) is view,
    "assignment": assign,
    "from itself": lambda t, view: view.add_(view).tolist(),
    "negative view": lambda t, view: view.imag.clamp_(min=0).is_neg(),
    "set_": lambda t, view: t.zeros(1, dtype=view.dtype).set_(view.conj()).fill_(1j).is_conj(),
}
READS = {
    "flags": lambda t, view: [f(x) for x in (view.conj(), view.imag, view.real, view.T) for f in (t.is_conj, t.is_neg)],
    "numbers": lambda t, view: [view.tolist(), view[0, 0].item(), view.imag[0, 0].item(), repr(view), repr(view.imag)],
    "copies": lambda t, view: [view.clone(), view.resolve_conj(), view.imag.resolve_neg(), view.to(t.complex128)],
    "pickles": lambda t, view: [pickle.loads(pickle.dumps(view)), copy.deepcopy(view), copy.deepcopy(view.imag)],
    "many parts": lambda t, view: [t.cat([view, view.conj()] * 200), t.stack([view.imag[0, 0]] * 400)],
    "other libraries": lambda t, view: [view.numpy(force=True).tolist(), t.tensor(view), t.as_tensor([view[0, 0]])],
}  # fmt: skip


@pytest.mark.filterwarnings("ignore:To copy construct")
@pytest.mark.parametrize("name", [*WRITES, *READS])
def test_a_view_behaves_as_in_pytorch(name):
    results = []
    for t in (jittensor, torch):
        base = t.tensor(VALUES)
        results.append([(WRITES | READS)[name](t, base.mH), base])
    assert_same(*results)


@pytest.mark.parametrize("expose", [np.asarray, jittensor.view_as_real, jittensor.to_dlpack, lambda x: x.view(int)])
def test_its_memory_is_not_exposed(expose):
    with pytest.raises((RuntimeError, BufferError), match="resolve_conj"):
        expose(jittensor.tensor(VALUES).conj())


def test_gradients_are_plain_tensors():
    x = jittensor.tensor(VALUES).conj().requires_grad_()
    x.conj().exp().sum().real.backward()
    assert not x.grad.is_conj()
    assert not jittensor.autograd.grad(x.exp().sum().real, x)[0].is_conj()
