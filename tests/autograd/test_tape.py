import gc
import threading
import weakref

import pytest

import jittensor as jt


def leaf(*values):
    return jt.tensor(values, requires_grad=True)


def test_gradients_add_up_over_paths_and_passes():
    x = leaf(1.0, 2.0)
    for _ in range(2):
        (x * x + x).sum().backward()
    assert x.grad.tolist() == [6, 10]


def test_leaves_never_share_a_gradient_with_each_other_or_the_caller():
    x, y, weights = leaf(1.0, 2.0), leaf(3.0, 4.0), jt.ones(2)
    (x + y).backward(weights)
    x.grad.mul_(5)
    assert (y.grad.tolist(), weights.tolist()) == ([1, 1], [1, 1])
    y.grad.mul_(7)
    assert (x.grad.tolist(), weights.tolist()) == ([5, 5], [1, 1])


def test_a_gradient_that_nothing_else_holds_is_taken_without_a_copy():
    x, addresses = leaf(1.0, 2.0), []
    x.register_hook(lambda gradient: addresses.append(gradient.data_ptr()))
    (x * 3).sum().backward()
    assert addresses == [x.grad.data_ptr()]


def test_a_gradient_has_the_strides_and_dtype_of_its_leaf():
    x = jt.ones(2, 3).t().requires_grad_()
    (x.double() * jt.ones(4, 3, 2, dtype=jt.float64)).sum().backward()
    assert (x.grad.stride(), x.grad.dtype, x.grad.tolist()) == ((1, 3), jt.float32, [[4, 4]] * 3)


def test_grad_leaves_leaves_alone_and_reaches_inner_values():
    x = leaf(2.0)
    middle = x * 3
    assert [g.item() for g in jt.autograd.grad(middle * middle, [x, middle])] == [36, 12]
    assert x.grad is None


def test_unused_inputs():
    x, unused = leaf(1.0), leaf(2.0)
    with pytest.raises(RuntimeError, match="allow_unused"):
        jt.autograd.grad(x * 2, [x, unused])
    assert jt.autograd.grad(x * 2, [x, unused], allow_unused=True)[1] is None
    assert jt.autograd.grad(x * 2, [x, unused], materialize_grads=True)[1].tolist() == [0]


def test_backward_for_some_inputs():
    x, y = leaf(2.0), leaf(5.0)
    (x * y).backward(inputs=[x])
    assert (x.grad.item(), y.grad) == (5, None)


def test_third_derivative():
    x = leaf(2.0)
    y = x * x * x * x
    for _ in range(3):
        (y,) = jt.autograd.grad(y, x, create_graph=True)
    assert y.item() == 48


def test_a_second_pass_needs_retain_graph():
    x = leaf(2.0)
    y = x * x
    y.backward(retain_graph=True)
    y.backward()
    assert x.grad.item() == 8
    with pytest.raises(RuntimeError, match="second time"):
        y.backward()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jt.ones(1).backward(), "does not require grad"),
        (lambda: leaf(1.0, 2.0).backward(), "scalar outputs"),
        (lambda: leaf(1.0, 2.0).backward(jt.ones(3)), "its gradient is"),
        (lambda: leaf(1.0).add_(1), "add_: a leaf"),
        (lambda: leaf(1.0)[0].add_(1), "view of a leaf"),
        (lambda: jt.ones(1, dtype=jt.int64).requires_grad_(), "floating point"),
        (lambda: (leaf(1.0) * 2).requires_grad_(False), "only a leaf"),
        (lambda: jt.exp(leaf(1.0), out=jt.empty(1)), "out="),
        (lambda: setattr(leaf(1.0), "grad", jt.ones(2)), "cannot assign"),
    ],
)
def test_misuse_is_refused(call, message):
    with pytest.raises(RuntimeError, match=message):
        call()


def test_overwriting_a_saved_input_or_result_is_noticed():
    x = leaf(1.0) * 1
    square, grown = x * x, x.exp()
    grown.add_(1)
    with pytest.raises(RuntimeError, match=r"ExpBackward0.*modified by an inplace"):
        grown.backward()
    x.view(-1).mul_(2)
    with pytest.raises(RuntimeError, match=r"MulBackward0.*modified by an inplace"):
        square.backward()


def test_writes_through_data_are_not_counted():
    x = leaf(3.0)
    y = x * x
    x.data.add_(1)
    y.backward()
    assert x.grad.item() == 8


def test_a_write_brings_a_constant_base_and_its_older_views_onto_the_tape():
    x, base = leaf(2.0), jt.zeros(3)
    older = base[1:]
    base[2:] = x * 5
    assert older.requires_grad
    (older * jt.tensor([1.0, 10.0])).sum().backward()
    assert x.grad.item() == 50


def test_a_view_from_no_grad_cannot_be_written_on_the_tape():
    base = leaf(1.0, 2.0) * 1
    with jt.no_grad():
        view = base[0]
    with pytest.raises(RuntimeError, match="no_grad"):
        view.mul_(2)


def test_hooks_change_observe_and_can_be_removed():
    x, seen = leaf(1.0), []
    y = x * 2
    y.retain_grad()
    y.register_hook(lambda gradient: gradient * 10)
    y.register_hook(lambda gradient: gradient * 1000).remove()
    x.register_post_accumulate_grad_hook(lambda tensor: seen.append(tensor.grad.item()))
    y.grad_fn.register_hook(lambda inputs, outputs: seen.append((inputs[0].item(), outputs[0].item())))
    y.backward()
    assert (y.grad.item(), seen) == (10, [(20, 10), 20])


def test_grad_modes_nest_and_decorate():
    x = leaf(1.0)

    @jt.no_grad()
    def generate():
        yield (x * 2).requires_grad
        with jt.enable_grad():
            inner = (x * 2).requires_grad
        yield inner

    for expected, got in zip([False, True], generate(), strict=True):
        assert got == expected
        assert jt.is_grad_enabled()
    assert not jt.no_grad(lambda: x * 2)().requires_grad
    assert not jt.set_grad_enabled(False)(lambda: x * 2)().requires_grad
    with jt.set_grad_enabled(False):
        assert not jt.is_grad_enabled()
    with jt.inference_mode():
        assert jt.is_inference_mode_enabled()
        assert not (x * 2).requires_grad
    assert jt.is_grad_enabled()


def test_each_thread_has_its_own_grad_mode():
    seen = []
    with jt.no_grad():
        worker = threading.Thread(target=lambda: seen.append((leaf(1.0) * 2).requires_grad))
        worker.start()
        worker.join()
    assert seen == [True]


def test_a_graph_100_000_deep_runs_and_is_freed():
    x = y = leaf(1.0)
    one = jt.ones(1)
    for _ in range(100_000):
        y = y * one
    y.backward(retain_graph=True)
    assert x.grad.item() == 1
    alive = weakref.ref(one)
    del y, one
    assert alive() is None


@pytest.mark.parametrize(
    "operation", [jt.exp, lambda x: (x * 1).tanh_(), lambda x: x.split(1)[0], lambda x: (x * 1)[0].mul_(x[1])]
)
def test_graphs_have_no_cycles(operation):
    operation(leaf(1.0, 2.0))
    gc.collect()
    gc.disable()
    try:
        x = leaf(1.0, 2.0)
        y = operation(x)
        alive = [weakref.ref(x), weakref.ref(y)]
        del x, y
        assert [each() for each in alive] == [None, None]
        assert gc.collect() == 0
    finally:
        gc.enable()
