"""Python state that a function reaches in roundabout ways, and state that a replay must leave as the call would."""

import argparse
import collections
import copy
import dataclasses
import enum
import functools
import logging
import os
import types
import warnings
import weakref

import pytest

import jittensor as jt
from jittensor import nn
from tests.compiler.twins import compare, scenario


class Box:
    def __init__(self, **attributes):
        vars(self).update(attributes)


class Dotted(dict):
    __getattr__ = dict.__getitem__


class Forwarding:
    def __init__(self, inner):
        self._inner = inner

    def __getattr__(self, name):
        return getattr(self._inner, name)


def total(pairs):
    return sum(each.n for _, each in pairs)


def holder_of(box):
    class Holder:
        def __init__(self):
            self.box = box

    return Holder


def decorated_call(box):
    def wrapper(self):
        return box.n

    return type("Callable", (), {"__call__": wrapper})()


def fill(target, source):
    target.append(source[0])


def filled(boxes):
    fill(found := [], boxes)
    return found[0].n


# Each gives a function that reads `box.n`.
READERS = {
    "comprehension": lambda box: lambda boxes=[box]: [each.n for each in boxes][0],  # noqa: RUF015
    "generator": lambda box: lambda boxes={"a": box}: sum(each.n for each in boxes.values()),
    "iterator": lambda box: lambda boxes=(box,): total(enumerate(boxes)),
    "named tuple": lambda box: lambda pair=collections.namedtuple("Pair", "a")(box): pair.a.n,  # noqa: B008
    "dotted dict": lambda box: lambda config=Dotted(a=box): config.a.n,  # noqa: B008
    "__getattr__": lambda box: lambda config=Forwarding(box): config.n,  # noqa: B008
    "UserDict": lambda box: lambda config=collections.UserDict(a=box): config["a"].n,
    "argparse": lambda box: lambda config=argparse.Namespace(a=box): vars(config)["a"].n,  # noqa: B008
    "mapping proxy": lambda box: lambda config=types.MappingProxyType(vars(box)): config["n"],  # noqa: B008
    "builtin method": lambda box: lambda get=vars(box).get: get("n"),  # noqa: B008
    "weak reference": lambda box: lambda get=weakref.ref(box): get().n,  # noqa: B008
    "weak proxy": lambda box: lambda proxy=weakref.proxy(box): proxy.n,  # noqa: B008
    "partial": lambda box: functools.partial(lambda each: each.n, box),
    "lru_cache": lambda box: lambda get=functools.lru_cache(lambda: box): get().n,  # noqa: B008
    "new object": lambda box: lambda cls=holder_of(box): cls().box.n,  # noqa: B008
    "special method": decorated_call,
    "filled list": lambda box: lambda boxes=(box,): filled(boxes),
    "copy": lambda box: lambda: copy.copy(box).n,
    "hasattr": lambda box: lambda: hasattr(box, "n") and getattr(box, "n", None),
}


@pytest.mark.parametrize("way", READERS)
def test_a_change_is_seen_through(way):
    def run(compile):
        box = Box(n=1.0)
        read = READERS[way](box)
        f = compile(lambda x: x * read())
        for box.n in (1.0, 2.0, 3.0):
            yield [f(jt.ones(3)) for _ in range(3)]

    compare(run)


@scenario()
def test_classes_defaults_and_the_environment(compile):
    class Base:
        rate = 1.0

        def get(self):
            return self.rate

    class Child(Base):
        def get(self):
            return super().get() + super().rate

    @dataclasses.dataclass
    class Options:
        mode: enum.Enum
        shift = 1.0

    def helper(n=1.0):
        return n + float(os.environ.get("JITTENSOR_TEST_RATE", "0"))

    child, Mode = Child(), enum.Enum("Mode", "A B")
    options = Options(Mode.A)
    f = compile(lambda x, options: x * (child.get() + helper() + options.shift + options.mode.value))
    with pytest.MonkeyPatch.context() as patch:
        changes = [
            lambda: setattr(Base, "rate", 2.0),
            lambda: setattr(Child, "rate", 4.0),
            lambda: setattr(Options, "shift", 8.0),
            lambda: setattr(options, "mode", Mode.B),
            lambda: setattr(helper, "__defaults__", (16.0,)),
            lambda: patch.setenv("JITTENSOR_TEST_RATE", "32"),
        ]
        for change in [*changes, lambda: None]:
            yield f(jt.ones(3), options), f(jt.ones(3), options)
            change()


@scenario()
def test_a_compiled_module_inside_a_compiled_function(compile):
    inner = compile(dropout := nn.Dropout(0.5))
    outer = compile(lambda x: inner(x) * 2)
    for mode in (True, True, False, False):
        yield outer(jt.ones(40))
        dropout.train(mode)


@scenario(traces=2)
def test_attributes_of_an_argument(compile):
    f, tagged = compile(lambda x: x * getattr(x, "factor", 1.0)), jt.ones(3)
    tagged.factor = 2.0
    yield [f(each) for each in (jt.ones(3), jt.ones(3), tagged, tagged, jt.ones(3))]


@scenario(traces=1)
def test_what_does_not_change_the_result_costs_no_trace(compile):
    trainer, log = Box(step=0, rate=2.0), logging.getLogger("quiet")
    mask = functools.lru_cache(lambda size: jt.rand(size))

    @compile
    def f(batch, scale):
        log.debug("a step")
        return batch["x"] * mask(3) * getattr(trainer, "rate", 1.0) * scale("n")

    box = Box(n=2.0)
    for trainer.step in range(12):
        yield f(collections.UserDict(x=jt.rand(3)), types.MethodType(getattr, box))


@dataclasses.dataclass(frozen=True, slots=True)
class Slotted:
    value: object


@scenario(traces=1)
def test_records_of_any_kind_are_taken_apart(compile):
    f = compile(lambda a, b, c: Slotted(a.value * b.x * c["x"]))
    for _ in range(3):
        yield f(Slotted(jt.rand(3)), Dotted(x=jt.rand(3)), collections.defaultdict(list, x=jt.rand(3))).value


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.hidden, self.attention = nn.Parameter(jt.rand(3)), None, None
        self.register_buffer("average", jt.zeros(3))

    def forward(self, x):
        h, c = self.hidden or (x, x)
        self.attention = x * self.weight
        self.average = self.average * 0.5 + x
        self.hidden = (self.attention + c).detach(), h
        return self.attention * h


@pytest.mark.parametrize("is_whole_step", [False, True])
def test_tensors_that_a_call_stores(is_whole_step):
    def run(compile):
        model, taps = Recurrent(), {}
        model.register_forward_hook(lambda module, args, out: taps.update(out=out))

        def step(x):
            model.zero_grad()
            (forward(x) + model.attention).sum().backward()

        forward = model if is_whole_step else compile(model)
        step = compile(step) if is_whole_step else step
        for turn in range(12):
            step(jt.rand(3))
            yield model.hidden, model.attention, model.state_dict(), model.weight.grad, taps["out"]
            model.hidden = None if turn == 6 else model.hidden

    compare(run)


@scenario()
def test_an_argument_starts_to_require_grad(compile):
    weight = nn.Parameter(jt.rand(3))

    @compile
    def residual(x):
        (slope,) = jt.autograd.grad((x.requires_grad_() * x * weight).sum(), x, create_graph=True)
        return slope.sum()

    @compile
    def attack(x):
        x = x.detach().requires_grad_()
        (lambda x: x * x * weight)(x).sum().backward()
        return x.grad

    for _ in range(4):
        residual(x := jt.rand(3)).backward()
        yield x, x.grad, attack(jt.rand(3)), weight.grad


@scenario(traces=1)
def test_a_distribution_is_traced_and_returned(compile):
    f = compile(lambda x: jt.distributions.Normal(x, x + 1))
    for _ in range(3):
        made = f(jt.rand(3))
        yield type(made).__name__, made.mean, made.stddev, made.batch_shape


@scenario(traces=1)
def test_a_first_call_that_reads_data(compile):
    box = Box(scale=None)

    @compile
    def f(x):
        box.scale = box.scale or x.sum().item()
        return x * box.scale

    yield [f(jt.rand(3)) for _ in range(4)]


@pytest.mark.parametrize(
    "read", [lambda s: s.get_last_lr()[0], lambda s: s.optimizer.param_groups[0]["lr"]], ids=["last", "groups"]
)
def test_a_rate_that_is_read_after_the_schedulers_step(read):
    def run(compile):
        optimizer = jt.optim.SGD([nn.Parameter(jt.ones(3))], lr=1.0)
        optimizer.step()
        scheduler = jt.optim.lr_scheduler.StepLR(optimizer, 5)
        f = compile(lambda x: scheduler.step() or x * read(scheduler))
        yield [f(jt.ones(3)) for _ in range(6)]

    compare(run, eager_because="which a step inside the call may change")


def test_a_trace_keeps_no_activation_alive():
    model, made = nn.Sequential(nn.Tanh(), nn.Tanh(), nn.Tanh()), []
    model[0].register_forward_hook(lambda module, inputs, output: made.append(weakref.ref(output)))
    model[2].register_forward_hook(lambda module, inputs, output: made.append(made[0]() is None))
    with warnings.catch_warnings(action="ignore"):  # the hooks change a list, so later calls would be eager
        jt.compile(model)(jt.ones(3))
    assert made[1] is True
