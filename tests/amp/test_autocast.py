import threading

import pytest
import torch as reference

import jittensor as torch
from jittensor.amp import _state
from jittensor.amp._casting import policies_of, state
from jittensor.amp._policies import POLICIES
from jittensor.core.state import thread
from jittensor.dispatch import catalog, table
from jittensor.utils.checkpoint import checkpoint
from tests.compare import assert_same

F = torch.nn.functional


@pytest.fixture(autouse=True)
def leaves_no_trace():
    before = _state.settings()
    yield
    assert (_state.settings(), thread.modes, state.casts, state.depth) == (before, [], {}, 0)


def matrix(library=torch, **options):
    return library.tensor([[0.1234, -1.7777], [2.3333, 0.4321]], **options)


def product_dtype():
    return (matrix() @ matrix()).dtype


@pytest.mark.parametrize("device_type", POLICIES)
def test_every_operator_that_pytorch_casts_has_a_policy(device_type):
    assert all(name in catalog.entries() or table.operator(name) for name in POLICIES[device_type])
    has_kernel, key = reference._C._dispatch_has_kernel_for_dispatch_key, f"Autocast{device_type.upper()}"
    theirs = [name[6:] for name in reference._C._dispatch_get_all_op_names() if has_kernel(name, key)]
    declared = {entry.full_name for overloads in catalog.entries().values() for entry in overloads.values()}
    shared = [name for name in theirs if name in declared]
    assert len(shared) > 100
    assert [name for name in shared if device_type not in policies_of(table.operator(name))] == []


@pytest.mark.parametrize(
    "call",
    [
        lambda t, x: t.nn.functional.linear(x, x, x[0]),
        lambda t, x: x @ x.bfloat16(),
        lambda t, x: t.einsum("ij,jk->ik", x, x),
        lambda t, x: t.einsum("...j,...j->...", x, x),
        lambda t, x: t.einsum("ij,ij->ij", x, x),
        lambda t, x: t.inner(x, x),
        lambda t, x: t.mm(x, x, out=t.empty(2, 2)),
        lambda t, x: t.nn.functional.mse_loss(x.bfloat16(), x.bfloat16()),
        lambda t, x: t.cat([x.bfloat16(), x]),
        lambda t, x: t.cat([x.bfloat16(), x.bfloat16()]),
        lambda t, x: x.double() @ x.double(),
    ],
)
def test_results_equal_pytorchs(call):
    with torch.autocast("cpu"), reference.autocast("cpu"):
        assert_same(call(torch, matrix()), call(reference, matrix(reference)))


@pytest.mark.parametrize("inside", [False, True])
def test_a_backward_pass_is_cast_only_inside_the_block(inside):
    gradients = []
    for library in (torch, reference):
        x = matrix(library, requires_grad=True)
        y = x @ matrix(library)
        with library.autocast("cpu", enabled=inside):
            y.backward(matrix(library))
        gradients.append(x.grad)
    assert_same(*gradients)
    assert torch.equal(gradients[0], gradients[0].bfloat16().float()) == inside


def test_blocks_nest_and_unwind():
    block = torch.autocast("cpu")
    with pytest.raises(KeyError), block:
        with torch.autocast("cpu", enabled=False):
            assert (product_dtype(), torch.is_autocast_enabled("cpu")) == (torch.float32, False)
            with block:
                assert product_dtype() is torch.bfloat16
        with torch.autocast("cpu", torch.float16, cache_enabled=False), torch.autocast("cpu"):
            assert (torch.get_autocast_dtype("cpu"), torch.is_autocast_cache_enabled()) == (torch.float16, False)
        assert (product_dtype(), torch.is_autocast_enabled()) == (torch.bfloat16, False)
        raise KeyError
    assert (product_dtype(), block(product_dtype)()) == (torch.float32, torch.bfloat16)


def test_setters_need_no_block():
    before = _state.settings()
    torch.set_autocast_enabled("cpu", True)
    seen = product_dtype(), len({before, _state.settings()})
    torch.set_autocast_enabled("cpu", False)
    assert seen == (torch.bfloat16, 2)


def test_other_threads_are_not_cast():
    seen = []
    with torch.autocast("cpu"):
        worker = threading.Thread(target=lambda: seen.append(product_dtype()))
        worker.start()
        worker.join()
    assert seen == [torch.float32]


def test_a_block_works_in_a_hook_that_runs_inside_an_operator():
    seen = []

    def pack(tensor):
        for enabled in (False, True):
            with torch.autocast("cpu", enabled=enabled):
                seen.append(product_dtype())
        return tensor

    with torch.autocast("cpu"), torch.autograd.graph.saved_tensors_hooks(pack, lambda x: x):
        matrix(requires_grad=True) @ matrix()
    assert seen == [torch.float32, torch.bfloat16]


@pytest.mark.parametrize("caches", [False, True])
def test_a_weight_is_cast_once(caches):
    weight = matrix(requires_grad=True)
    with torch.autocast("cpu", cache_enabled=caches):
        first, second = [(weight @ matrix()).grad_fn.next_functions[0][0] for _ in range(2)]
    assert (first is second) == caches


@pytest.mark.parametrize(
    "change",
    [
        lambda weight: weight.mul_(2),
        lambda weight: weight.data.mul_(2),
        lambda weight: weight.data.__setitem__(0, 5.0),
        lambda weight: torch._foreach_mul_([weight.data], 2),
        lambda weight: setattr(weight, "data", weight * 2),
        lambda weight: setattr(weight, "data", weight.data.t()),
        lambda weight: weight.detach().numpy().fill(3),
    ],
)
def test_a_kept_cast_is_never_stale(change):
    weight, x = matrix(requires_grad=True), matrix()
    with torch.autocast("cpu"):
        before = weight @ x
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            change(weight)
        after = weight @ x
    assert torch.equal(after, weight.bfloat16() @ x.bfloat16()) and not torch.equal(after, before)


def test_a_cast_made_without_grad_does_not_cut_the_tape():
    weight = matrix(requires_grad=True)
    with torch.autocast("cpu"):
        with torch.no_grad():
            weight @ matrix()
        assert (weight @ matrix()).requires_grad


@pytest.mark.parametrize(("cast_inputs", "dtype"), [(None, torch.bfloat16), (torch.float32, torch.float32)])
def test_custom_functions_run_backward_as_they_ran_forward(cast_inputs, dtype):
    seen = []

    class Square(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cpu", cast_inputs=cast_inputs)
        def forward(ctx, x):
            seen.extend([x.dtype, product_dtype()])
            return x @ x

        @staticmethod
        @torch.amp.custom_bwd(device_type="cpu")
        def backward(ctx, gradient):
            seen.append(product_dtype())
            return gradient

    with torch.autocast("cpu"):
        y = Square.apply(matrix(requires_grad=True).bfloat16())
    with torch.autocast("cpu", enabled=cast_inputs is not None):
        y.backward(y.detach())
    assert seen == [dtype] * 3


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("forward_is_cast", [False, True])
def test_a_checkpoint_runs_again_with_its_autocast(reentrant, forward_is_cast):
    seen = []

    def square(x):
        seen.append(product_dtype())
        return x @ x

    with torch.autocast("cpu", enabled=forward_is_cast):
        y = checkpoint(square, matrix(requires_grad=True), use_reentrant=reentrant)
    with torch.autocast("cpu", enabled=not forward_is_cast):
        y.backward(y.detach())
    assert seen == [torch.bfloat16 if forward_is_cast else torch.float32] * 2


def test_a_compressed_layer_takes_what_autocast_gave():
    model = torch.nn.Sequential(torch.nn.Linear(64, 4))
    torch.quantization.quantize_linear_layers(model)
    x = torch.ones(1, 64)
    with torch.autocast("cpu"):
        assert torch.equal(model(x.bfloat16()), model(x))


def test_a_block_inside_transforms():
    loss = torch.autocast("cpu")(lambda x: (x @ matrix()).float().sum())
    weight = matrix(requires_grad=True)
    loss(weight).backward()
    assert_same(torch.vmap(torch.func.grad(loss))(matrix()[None])[0], reference.tensor(weight.grad.tolist()))


def test_bad_arguments():
    with pytest.warns(UserWarning, match="dtype"), torch.autocast("cpu", torch.float64):
        assert product_dtype() is torch.float32
    with pytest.raises(ValueError, match="device_type"):
        torch.autocast(torch.device("cpu"))
    for name in ("meta", "abacus"):
        with pytest.raises(RuntimeError, match=name):
            torch.autocast(name)
    assert [torch.amp.is_autocast_available(name) for name in ("cpu", "cuda:0", "meta")] == [True, True, False]


def test_without_cuda_both_are_disabled_with_a_warning(monkeypatch):
    monkeypatch.setattr("jittensor.runtime.cuda.session.is_available", lambda: False)
    with pytest.warns(UserWarning, match="CUDA is not available"), torch.cuda.amp.autocast():
        assert not torch.is_autocast_enabled()
    with pytest.warns(UserWarning, match="CUDA is not available"):
        assert not torch.cuda.amp.GradScaler().is_enabled()


def test_cuda_has_policies_of_its_own():
    x = matrix(device="cuda")
    with torch.cuda.amp.autocast():
        y = x @ x
        results = y, y.exp(), y.sum(), y.sum(dtype=torch.float16), matrix() @ matrix()
        with pytest.raises(RuntimeError, match="unsafe to autocast"):
            F.binary_cross_entropy(x, x)
        with torch.autocast("cpu"):
            results += (torch.linalg.multi_dot([matrix(), matrix()]),)
    assert [each.dtype for each in results] == [y.half().dtype, x.dtype, x.dtype, y.dtype, x.dtype, torch.bfloat16]
