"""Whatever changes between calls, a compiled function gives what the plain one does."""

import collections
import copy
import dataclasses
import functools
import io
import itertools
import operator
import random
import threading
import time
import types

import numpy as np
import pytest

import jittensor as jt
from jittensor import nn
from jittensor.nn import functional as F
from tests.compiler.twins import compare, scenario

SCALE = 2.0
CALLS = 0


def network():
    return nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(0.5), nn.Linear(8, 3))


def stepper(model, optimizer, after=lambda: None):
    def step(x):
        optimizer.zero_grad()
        loss = model(x).square().mean()
        loss.backward()
        optimizer.step()
        after()
        return loss

    return step


def state_of(model):
    return model.state_dict(), [each.grad for each in model.parameters()]


@pytest.mark.parametrize("is_inside", [False, True])
@pytest.mark.parametrize("name", ["AdamW", "RMSprop"])
def test_a_scheduler_costs_no_trace(name, is_inside):
    def run(compile):
        model = network()
        optimizer = getattr(jt.optim, name)(model.parameters(), lr=0.1)
        scheduler = jt.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
        if name == "RMSprop":
            scheduler = jt.optim.lr_scheduler.ChainedScheduler([scheduler])
        step = compile(stepper(model, optimizer, scheduler.step if is_inside else lambda: None))
        for _ in range(8):
            yield step(jt.randn(5, 4)), state_of(model), optimizer.param_groups[0]["lr"]
            is_inside or scheduler.step()

    compare(run, traces=2)  # without gradients, and with the last step's


@scenario()
def test_parameters_are_replaced_frozen_and_loaded(compile):
    model = network()
    optimizer = jt.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    step, saved = compile(stepper(model, optimizer)), copy.deepcopy(model.state_dict())
    changes = [
        lambda: model[0].weight.requires_grad_(False),
        lambda: model.load_state_dict(saved),
        lambda: setattr(model[4], "weight", nn.Parameter(jt.ones(3, 8))),
        lambda: optimizer.add_param_group({"params": model[4].weight}),
        lambda: setattr(model[4].bias, "data", jt.ones(3)),
        lambda: setattr(model[4], "bias", None),
        lambda: model[0].requires_grad_(True),
        model.eval,
        model.train,
        lambda: setattr(model[3], "p", 0.1),
        lambda: model.__setitem__(2, nn.Tanh()),
        lambda: model.append(nn.Sigmoid()),
        lambda: model[0].register_forward_hook(lambda module, args, out: out * 2),
        lambda: setattr(model[2], "forward", jt.relu),
    ]
    for change in changes:
        for _ in range(3):
            yield step(jt.randn(5, 4)), state_of(model)
        change()
    yield step(jt.randn(5, 4)), state_of(model)


@scenario()
def test_gradients_accumulate_and_are_clipped(compile):
    model = network()
    optimizer = jt.optim.SGD(model.parameters(), lr=0.1)

    @compile
    def step(x, updates):
        model(x).sum().backward()
        if updates:
            norm = nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()
            optimizer.zero_grad(set_to_none=updates == "none")
            return norm

    for updates in [None, None, "none"] * 3 + [None, "zero"] * 3:
        yield step(jt.randn(5, 4), updates), state_of(model)


@scenario()
def test_weights_that_were_packed_are_written_in_any_way(compile):
    model = nn.Sequential(nn.Conv2d(16, 16, 3), nn.Flatten(), nn.Linear(16 * 8 * 8, 128))
    scale = nn.Parameter(jt.rand(128))
    forward, x = compile(lambda x: model(x) * scale.exp()), jt.randn(40, 16, 10, 10)
    writes = [
        lambda p: p.mul_(2),
        lambda p: p.data.mul_(2),
        lambda p: setattr(p, "data", p + 1),
        lambda p: p.detach().numpy().fill(0.5),
        lambda p: p.detach().numpy().fill(0.25),
    ]
    with jt.no_grad():
        for write, parameter in itertools.product(writes, (scale, model[0].weight, model[2].weight)):
            yield forward(x), forward(x)
            write(parameter)
        yield forward(x)


class Settings:
    shift = 1.0
    __slots__ = ("__dict__", "slot")

    @property
    def inner(self):
        return self.hidden

    def scaled(self, x):
        return x * self.factors["a"][0]


def scale_of_module():
    return SCALE


@scenario()
def test_attributes_globals_and_closures(compile):
    global SCALE
    SCALE, Settings.shift, power = 2.0, 1.0, 2
    settings, array, local = Settings(), np.ones(3, np.float32), threading.local()
    settings.slot, settings.hidden, settings.factors = 1, types.SimpleNamespace(n=1), {"a": [1.0]}
    settings.computed0, local.n, flags = 1, 1, set()

    def get():
        return settings

    def helper(x, offset=0):
        return x + offset

    @compile
    def f(x):
        y = settings.scaled(x) * scale_of_module() + settings.shift + get().slot + settings.inner.n
        y = y + getattr(settings, f"computed{len(x) - 3}") + getattr(settings, "absent", 0) + local.n
        return helper(y) ** power + jt.tensor(array) + ("on" in flags)

    def change_power():
        nonlocal power
        power = 3

    changes = [
        lambda: globals().update(SCALE=3.0),
        change_power,
        lambda: setattr(Settings, "shift", 2.0),
        lambda: setattr(settings, "shift", 3.0),
        lambda: setattr(settings, "slot", 5),
        lambda: setattr(settings.hidden, "n", 5),
        lambda: settings.factors["a"].insert(0, 7.0),
        lambda: setattr(settings, "computed0", 9),
        lambda: setattr(settings, "absent", 4),
        lambda: setattr(local, "n", 4),
        lambda: array.fill(8),
        lambda: flags.add("on"),
        lambda: setattr(helper, "__code__", (lambda x, offset=0: x - 1).__code__),
    ]
    x = jt.rand(3)
    for change in [*changes, lambda: None]:
        yield f(x), f(x), f(x)
        change()


@scenario(traces=1)
def test_what_is_not_read_and_equal_values_cost_no_trace(compile):
    trainer = types.SimpleNamespace(step=0, losses=[], rate=0.5, inner=types.SimpleNamespace(step=jt.neg))
    batch = None
    f = compile(lambda: trainer.inner.step(batch) * trainer.rate)
    for batch in jt.rand(6, 3):  # noqa: B007
        trainer.losses.append(f())
        trainer.step, trainer.rate = trainer.step + 1, float("0.5")
    yield trainer.losses


@scenario(traces=5)
def test_numbers_are_told_apart(compile):
    f = compile(lambda x, n: x * n)
    for number in (1, 1.0, True, 0.0, -0.0) * 2:
        result = f(jt.ones(2, dtype=jt.int64), number)
        yield result, 1 / result


@scenario(traces=4)
def test_grad_mode_autocast_and_default_dtype(compile):
    model = compile(nn.Linear(4, 4))
    for _ in range(2):
        x = jt.randn(2, 4)
        yield model(x)
        with jt.no_grad():
            yield model(x)
        with jt.autocast("cpu"):
            yield model(x), model(x)
            with jt.no_grad():
                yield model(x)


@scenario(traces=2)
def test_the_default_dtype(compile):
    f = compile(lambda: jt.ones(2) + 1)
    yield f(), f()
    jt.set_default_dtype(jt.float64)
    try:
        yield f(), f()
    finally:
        jt.set_default_dtype(jt.float32)


@scenario(traces=1)
def test_random_numbers_are_the_eager_ones(compile):
    generator = jt.Generator().manual_seed(3)

    @compile
    def f(x):
        jt.rand(5)  # never used, but it moves the stream
        return F.dropout(x), F.dropout(x), jt.randn(3, generator=generator), jt.randint(9, (4,))

    for seed in (1, 2, 2**64 - 1, 2):
        yield f(jt.ones(40)), f(jt.ones(40)), jt.rand(1)
        jt.manual_seed(seed)


@scenario()
def test_inputs_alias_and_are_written(compile):
    @compile
    def f(a, b):
        before = b + 1
        a.mul_(2)
        return before * b, (b + 1) * 2

    for _ in range(3):
        x, y = jt.rand(6), jt.rand(6)
        array = np.ones(3, np.float32)
        pairs = [(x[:3], y[:3]), (x[3:], y[1:4]), (x[:3], x[:3]), (x[:3], x[3:]), (x[:3], x[1:4]), (y[:3],) * 2]
        for a, b in [*pairs, (jt.from_numpy(array), jt.from_numpy(array))]:
            yield f(a, b), x, y, array.copy()


@scenario()
def test_a_lazy_clone_keeps_its_values(compile):
    f, x = compile(lambda x: x.add_(1)), jt.zeros(3)
    for _ in range(3):
        clone = x._lazy_clone()
        yield f(x) is x, x, clone


@scenario()
def test_offsets_that_the_function_sees(compile):
    f, x = compile(lambda x: x.as_strided((2,), (1,), 1) + x), jt.arange(8.0)
    for start in (0, 2, 0, 2):
        yield f(x[start : start + 2])


@dataclasses.dataclass
class Output:
    value: object
    note: str


Pair = collections.namedtuple("Pair", "first second")


@scenario(traces=1)
def test_results_outlive_the_next_call(compile):
    @compile
    def f(batch):
        x = batch["x"]
        y = x * 2
        return Output(Pair(y, y), "text"), [x, x[1:], y[1:], jt.tensor([1.0, 2.0]), jt.zeros(2)], x.max(0), x.shape

    kept = []
    for _ in range(4):
        output, tensors, largest, shape = f({"x": (x := jt.rand(3))})
        yield output.note, output.value.first is output.value.second, tensors[0] is x, largest.values, shape
        kept.append([each.add_(1) for each in tensors])
        yield kept, x, output.value.first


def counts_in_a_global(x):
    global CALLS
    CALLS += 1
    return x * CALLS


def counting_closure():
    calls = 0

    def f(x):
        nonlocal calls
        calls += 1
        return x * calls

    return f


class Counting(nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return x * self.calls


def tagging(x):
    x.seen = True
    return x


def with_state(make, use):
    state = make()
    return lambda x: x * use(state)


IMPURE = {
    "CALLS changed": lambda: globals().update(CALLS=0) or counts_in_a_global,
    "calls changed from": counting_closure,
    "Counting.calls": Counting,
    "sets an attribute of tensor argument 0": lambda: tagging,
    "contents of state": lambda: with_state(list, lambda log: log.append(1) or len(log)),
    "an iterator": lambda: with_state(itertools.count, next),
    "Python's generator": lambda: random.seed(0) or (lambda x: x * random.random()),
    "from Python's": lambda: with_state(lambda: random.Random(0), lambda rng: rng.randint(0, 99)),
    "NumPy's generator": lambda: np.random.seed(0) or (lambda x: x * np.random.rand()),
    "from NumPy's": lambda: with_state(lambda: np.random.default_rng(0), lambda rng: rng.random()),
    "draws from NumPy's": lambda: with_state(lambda: np.random.default_rng(0).random, lambda draw: draw()),
    "calls time": lambda: lambda x: x * (time.time() > 0),
    "calls print": lambda: lambda x: print(end="") or x,
    "state of a generator": lambda: lambda x: jt.manual_seed(1) and jt.rand(3),
    "item()": lambda: lambda x: x * x.sum().item(),
    "a branch": lambda: lambda x: x if x.sum() > 1.5 else -x,
    "depends on data": lambda: lambda x: x[x > 0.5],
    "numpy()": lambda: lambda x: jt.tensor(x.numpy() + 1),
    "reads a tensor": lambda: with_state(lambda: jt.tensor(2.0), lambda flag: flag.add_(1).tolist()),
    "changes their shapes": lambda: lambda x: x.unsqueeze_(0),
    "an attrgetter": lambda: with_state(lambda: operator.attrgetter("shift"), lambda get: get(Settings)),
    "calls save": lambda: lambda x: jt.save({}, io.BytesIO()) or x,
    "compiler.disable": lambda: functools.partial(jt.compiler.disable(jt.add), other=1),
}


@pytest.mark.parametrize("reason", IMPURE)
def test_what_cannot_be_replayed_runs_eagerly_and_says_why_once(reason):
    def run(compile):
        f = compile(IMPURE[reason]())
        for _ in range(6):
            yield f(jt.rand(3))

    compare(run, traces=0, eager_because=reason)
    whole = jt.compile(IMPURE[reason](), fullgraph=True)
    with pytest.raises(RuntimeError, match="cannot be one graph"):
        [whole(jt.rand(3)) for _ in range(3)]


@scenario(traces=1)
def test_a_cache_that_the_first_call_fills(compile):
    cache = {}

    @compile
    def f(x):
        if "mask" not in cache:
            cache["mask"] = jt.rand(3)
        return x * cache["mask"]

    for _ in range(4):
        yield f(jt.rand(3))


@scenario(eager_because="keep going stale: position changed")
def test_state_that_always_changes(compile):
    f = compile(lambda x: x + position)
    for position in range(12):  # noqa: B007
        yield f(jt.ones(2))


@scenario(traces=12, eager_because="arguments keep changing")
def test_many_sizes_are_traced_when_they_come_again(compile):
    f = compile(lambda x: x * 2 + 1)
    for size in [*range(2, 14)] * 3:
        yield f(jt.rand(size))


@scenario(eager_because="has hooks")
def test_a_hook_on_a_parameter(compile):
    model = nn.Linear(4, 2)
    step = compile(stepper(model, jt.optim.SGD(model.parameters(), lr=0.1)))
    for turn in range(6):
        yield step(jt.randn(5, 4)), state_of(model)
        if turn == 3:
            model.weight.register_hook(jt.neg)
