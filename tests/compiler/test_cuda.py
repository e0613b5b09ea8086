"""Compiled functions on CUDA give the eager bits, whether their kernels are launched one by one or as a graph."""

import gc
import threading

import pytest

import jittensor as jt
from jittensor import nn
from jittensor.compiler import _cuda
from jittensor.nn import functional as F
from jittensor.runtime.cuda import graphs, session
from tests.compiler.twins import compare
from tests.runtime.cuda.test_cublas import library  # noqa: F401


@pytest.fixture(autouse=True)
def counts(monkeypatch):
    found = dict.fromkeys(("capture", "update", "launch"), 0)

    def count(name, method):
        def counted(*arguments):
            found[name] += 1
            return method(*arguments)

        monkeypatch.setattr(graphs.Graph, name, counted)

    for name in found:
        count(name, getattr(graphs.Graph, name))
    return found


def noise(*shape, device="cuda"):
    return jt.randn(shape).to(device)


def chain(x):
    """Each step is a launch."""
    for _ in range(3):
        x = (x * 2 + 1).softmax(-1)
    return x


def test_a_training_step(counts):
    def run(compile):
        model = nn.Sequential(nn.Embedding(9, 8), nn.Linear(8, 8), nn.ReLU(), nn.Dropout(0.3), nn.Linear(8, 9)).cuda()
        optimizer = jt.optim.AdamW(model.parameters(), 0.1)

        @compile
        def step(tokens, targets):
            optimizer.zero_grad()
            loss = F.cross_entropy(model(tokens), targets)
            loss.backward()
            optimizer.step()
            return loss.detach()

        for batch in jt.randint(9, (10, 2, 6)).cuda():
            yield step(*batch)
        yield list(model.parameters())

    compare(run)
    assert counts["launch"] >= 4 > counts["capture"]


@pytest.mark.parametrize("has_bias", [False, True])
def test_products_are_captured(library, counts, has_bias):  # noqa: F811
    def run(compile):
        model = nn.Sequential(nn.Linear(8, 8, has_bias), nn.ReLU(), nn.Linear(8, 8, has_bias), nn.ReLU()).cuda()
        compiled, x = compile(model.requires_grad_(False)), noise(4, 8)
        for turn in range(12):
            if turn == 4:
                jt.cuda.empty_cache()  # and with it the workspace
            if turn == 8:
                model[0].weight.data = noise(8, 8)
            yield compiled(x.copy_(noise(4, 8))).cpu()

    compare(run)
    assert counts["launch"] >= 6 and counts["capture"] >= 2


@pytest.mark.parametrize(("dim", "numbers"), [(0, 1), (1, 4)])
def test_a_map_fuses_into_a_reduction(dim, numbers):
    def function(x, y):
        return sum(range(1, numbers + 1), x * y).sum(dim)

    x, y = noise(2, 36, 1028)
    compare(lambda compile: map(compile(function), [x, y, noise(36 * 1028 + 1)[1:].view_as(x)], [y, x, y]))
    assert jt.compiler.explain(function, x, y).launch_count == 1


def test_moved_inputs_and_kept_results_update_one_graph(counts):
    def run(compile):
        compiled = compile(chain)
        yield [compiled(x) for x in noise(12, 4, 64)]

    compare(run)
    assert counts == {"capture": 1, "update": 2 * 9, "launch": 10}


def test_gradients_outlive_later_calls(counts, pytestconfig):
    if not pytestconfig.getoption("--full"):
        pytest.skip("needs --full")

    def run(compile):
        compiled, inputs = compile(chain), [noise(4, 8).requires_grad_() for _ in range(3)]
        for _ in range(4):
            results = list(map(compiled, inputs))
            yield [jt.autograd.grad(y, x, noise(4, 8)) for x, y in zip(inputs, results, strict=True)]

    compare(run)
    assert counts["launch"]


def test_graphs_are_bounded_and_go_with_their_function(counts, monkeypatch):
    for name, value in {"MOST_UPDATES": 0, "MOST_GRAPHS": 2, "REPLAYS_PER_CAPTURE": 8}.items():
        monkeypatch.setattr(_cuda, name, value)
    gc.collect()
    alive, inputs = [], noise(3 * _cuda.MOST_GRAPHS, 4, 8)
    monkeypatch.setattr(_cuda._Captured, "__del__", lambda self: alive.append(-1), raising=False)
    compiled = jt.compile(chain)
    for x in [*inputs] * 4:
        assert jt.equal(compiled(x), chain(x))
    assert _cuda.MOST_GRAPHS < counts["capture"] <= _cuda.MOST_GRAPHS + 3
    assert counts["capture"] - len(alive) == _cuda.MOST_GRAPHS
    del compiled
    gc.collect()
    assert counts["capture"] == len(alive)
    if session.is_emulated():
        assert not session.driver().graphs and not session.driver().executables


def test_each_bad_index_is_raised_once(counts, monkeypatch):
    monkeypatch.setattr(_cuda, "MOST_UPDATES", 100)  # one graph, whatever memory a traceback holds

    def function(table, rows):
        return chain(chain(jt.zeros_like(table).index_add(0, rows, table[rows])))

    table, compiled = noise(4, 8), jt.compile(function)
    good, bad = jt.tensor([[1, 3, 1], [1, 1 << 40, 1]], device="cuda")
    for rows in (good, good, good, bad, good, bad, bad, good):
        if rows is good:
            assert jt.equal(compiled(table, rows), function(table, rows))
            continue
        with pytest.raises(IndexError, match=str(1 << 40)):
            compiled(table, rows)
            jt.cuda.synchronize()
    assert (counts["capture"], counts["launch"]) == (1, 6)


def test_two_devices_and_a_host_scalar(counts):
    if jt.cuda.device_count() < 2:
        pytest.skip("needs two devices")

    def run(compile):
        compiled = compile(lambda x, scale: chain(chain(x * (scale + 1)).to("cuda:1") * scale).cpu())
        for turn in range(6):
            yield compiled(noise(4, 8), jt.tensor(turn / 2))

    compare(run, traces=1)
    assert counts["launch"] >= 6


def test_streams_and_threads_have_their_own_graphs(counts):
    compiled, inputs, results = jt.compile(chain), noise(4, 4, 8), []

    def work():
        results.extend([jt.equal(compiled(x), chain(x)) for x in inputs])

    work()
    jt.cuda.synchronize()
    with jt.cuda.stream(jt.cuda.Stream()):
        work()
    (thread := threading.Thread(target=work)).start()
    thread.join()
    assert results == [True] * 12 and counts["capture"] == 3


@pytest.mark.parametrize("setting", [("JITTENSOR_CUDA_GRAPHS", "0"), ("CUDA_LAUNCH_BLOCKING", "1")])
def test_graphs_can_be_turned_off(counts, monkeypatch, setting):
    monkeypatch.setenv(*setting)
    compare(lambda compile: map(compile(chain), noise(5, 4, 8)))
    assert not counts["capture"]


@pytest.mark.emulator
def test_a_spoilt_capture_falls_back_to_launches(counts, monkeypatch):
    add = graphs.Graph.add
    monkeypatch.setattr(graphs.Graph, "add", lambda *given: session.driver().synchronize() or add(*given))
    compare(lambda compile: map(compile(chain), noise(5, 4, 8)), eager_because="launched one by one")
    assert counts == {"capture": 1, "update": 0, "launch": 0}


def test_a_capture_outlasts_other_threads_waits_and_the_collector(counts, monkeypatch):
    doomed, inputs = [jt.compile(chain)], noise(4, 4, 8)
    for x in inputs:
        doomed[0](x)
    add, waiter = graphs.Graph.add, threading.Thread(target=jt.cuda.synchronize)

    def disturbed(*given):
        if doomed:
            doomed.clear(), gc.collect(), waiter.start(), waiter.join(0.05)
        return add(*given)

    monkeypatch.setattr(graphs.Graph, "add", disturbed)
    compare(lambda compile: map(compile(lambda x: chain(x)), inputs))
    waiter.join()
    assert counts["capture"] == 2 and counts["launch"] == 4
