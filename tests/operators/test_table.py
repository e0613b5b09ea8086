"""Every case in the table, beside PyTorch: values and dtypes, odd strides, the meta device, and derivatives."""

import numpy as np
import pytest
import torch

import jittensor
from jittensor.autograd.forward import jvp
from tests.compare import assert_same, leaves
from tests.operators.table import COMPLEXES, load_cases

CASES = load_cases()
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def pytest_generate_tests(metafunc):
    full = metafunc.config.getoption("--full")
    if metafunc.function is test_values:
        pairs = [(case, dtype) for case in CASES for dtype in case.dtypes_to_test(full)]
    elif metafunc.function is test_meta:
        pairs = [(case, case.dtypes[0]) for case in CASES if case.meta]
    else:
        chosen = [case for case in CASES if case.grad and (case.forward_mode or metafunc.function is test_gradients)]
        pairs = [(case, dtype) for case in chosen for dtype in ("float64", "complex128") if dtype in case.dtypes]
    metafunc.parametrize(("case", "dtype"), pairs, ids=[f"{case.name}-{dtype}" for case, dtype in pairs])


def put(library, array, dtype, device):
    return library.from_numpy(array.copy()).to(getattr(library, dtype)).to(device if library is jittensor else "cpu")


def scattered(tensor):
    """The same values with gaps between them, an offset, and the dimensions in reverse order in memory."""
    backing = tensor.new_zeros((*reversed(tensor.shape), 2))
    return backing.select(-1, 1).permute(tuple(reversed(range(tensor.ndim)))).copy_(tensor)


def conjugate_view(tensor):
    """The same values, with their conjugates in memory."""
    return tensor.conj_physical().conj()


def inputs_for(library, case, dtype, device, arrange=lambda tensor: tensor):
    rng = np.random.default_rng(case.seed)
    return [arrange(put(library, each.draw(rng, dtype), each.dtype or dtype, device)) for each in case.inputs]


def weights_for(library, tensors, device, seed):
    rng = np.random.default_rng(seed)
    arrays = [rng.uniform(0.5, 1.5, (2, *tensor.shape)) for tensor in tensors]
    arrays = [np.asarray(a[0] + 1j * a[1] if t.is_complex() else a[0]) for a, t in zip(arrays, tensors, strict=True)]
    return [put(library, a, a.dtype.name, device).to(t.dtype) for a, t in zip(arrays, tensors, strict=True)]


def test_values(case, dtype, device):
    for arrange in (lambda tensor: tensor, scattered):
        results = []
        for library in (jittensor, torch):
            inputs = inputs_for(library, case, dtype, device, arrange)
            results.append((case.function(library, *inputs), inputs))
        assert_same(*results, case.tolerance, precision=dtype)
    if dtype in COMPLEXES and case.conjugates:
        inputs = inputs_for(jittensor, case, dtype, device, conjugate_view)
        got = leaves((case.function(jittensor, *inputs), inputs))
        got = [each.resolve_conj() if isinstance(each, jittensor.Tensor) else each for each in got]
        inputs = inputs_for(torch, case, dtype, device)
        assert_same(got, (case.function(torch, *inputs), inputs), case.tolerance, precision=dtype)


def test_meta(case, dtype):
    got = case.function(jittensor, *inputs_for(jittensor, case, dtype, "meta"))
    assert_same(got, case.function(torch, *inputs_for(torch, case, dtype, "cpu")), values=False)
    assert not case.inputs or all(each.is_meta for each in leaves(got) if isinstance(each, jittensor.Tensor))


def pull_back(library, outputs, variables, device, seed, create_graph):
    outputs = [each for each in leaves(outputs) if isinstance(each, library.Tensor) and each.requires_grad]
    if not outputs:
        return [library.zeros_like(each) for each in variables]
    weights = weights_for(library, outputs, device, seed)
    found = library.autograd.grad(outputs, variables, weights, create_graph=create_graph, allow_unused=True)
    return [library.zeros_like(x) if g is None else g for g, x in zip(found, variables, strict=True)]


def differentiable_inputs(library, case, dtype, device):
    inputs = inputs_for(library, case, dtype, device)
    return inputs, [x.requires_grad_() for x, each in zip(inputs, case.inputs, strict=True) if not each.constant]


def test_gradients(case, dtype, device):
    for order in range(1, case.grad + 1):
        results = []
        for library in (jittensor, torch):
            inputs, variables = differentiable_inputs(library, case, dtype, device)
            result = case.function(library, *inputs)
            flags = [each.requires_grad for each in leaves(result) if isinstance(each, library.Tensor)]
            for remaining in reversed(range(order)):
                result = pull_back(library, result, variables, device, remaining, create_graph=remaining > 0)
            results.append((flags, result))
        assert_same(*results, 100 * case.tolerance)


def test_forward_mode_agrees_with_backward(case, dtype, device):
    """For any weights w and tangents v, <w, J v> equals <J* w, v>."""
    inputs, variables = differentiable_inputs(jittensor, case, dtype, device)
    outputs = [each for each in leaves(case.function(jittensor, *inputs)) if isinstance(each, jittensor.Tensor)]
    gradients = pull_back(jittensor, outputs, variables, device, 0, create_graph=False)
    tangents = weights_for(jittensor, variables, device, 1)

    def of_variables(*values):
        given = iter(values)
        fresh = zip(inputs_for(jittensor, case, dtype, device), case.inputs, strict=True)
        return case.function(jittensor, *[x if each.constant else next(given) for x, each in fresh])

    _, pushed = jvp(of_variables, [each.detach() for each in variables], tangents)
    live = [(output, tangent) for output, tangent in zip(outputs, pushed, strict=True) if output.requires_grad]
    weights = weights_for(jittensor, [output for output, _ in live], device, 0)

    def inner(pairs):
        return sum(np.vdot(a.numpy(force=True), b.numpy(force=True)).real for a, b in pairs if b is not None)

    forward = inner(zip(weights, [tangent for _, tangent in live], strict=True))
    assert forward == pytest.approx(inner(zip(gradients, tangents, strict=True)), rel=1e-6, abs=1e-6, nan_ok=True)
