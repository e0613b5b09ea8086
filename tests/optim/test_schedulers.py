"""Schedulers beside PyTorch. Numbers are compared exactly."""

import copy
import inspect
import pickle
import warnings

import pytest
import torch

import jittensor as jt

pytestmark = pytest.mark.filterwarnings("ignore:The epoch parameter")
METRICS = [5, 4, 4, 4, 3.9, 4, 6, 6, 6, 7, float("nan"), 1, 2, 2, 2, 2, 2, 2, 2, 2]


class Counting:
    """A schedule with state of its own."""

    def __init__(self):
        self.calls = 0

    def __call__(self, _):
        self.calls += 1
        return 0.9**self.calls


SIMPLE = [
    lambda s, o: s.StepLR(o, 3, 0.7),
    lambda s, o: s.MultiStepLR(o, [0, 2, 9, 9], 0.3),
    lambda s, o: s.ConstantLR(o, 0.3, 9),
    lambda s, o: s.LinearLR(o, 0.1, 0.7, 11),
    lambda s, o: s.ExponentialLR(o, 0.9),
    lambda s, o: s.PolynomialLR(o, 13, 1.5),
    lambda s, o: s.LambdaLR(o, [lambda epoch: 1 / (epoch + 1), Counting()]),
    lambda s, o: s.MultiplicativeLR(o, Counting()),
    lambda s, o: s.CosineAnnealingLR(o, 5, 0.01),
    lambda s, o: s.CosineAnnealingWarmRestarts(o, 3, eta_min=0.01),
    lambda s, o: s.CosineAnnealingWarmRestarts(o, 2, 2),
    lambda s, o: s.CyclicLR(o, 0.01, [0.1, 0.2], 3, 4, "triangular2"),
    lambda s, o: s.CyclicLR(o, 0.01, 0.1, 3, mode="exp_range", gamma=0.9, cycle_momentum=False),
    lambda s, o: s.CyclicLR(o, 0.01, 0.1, 2, scale_fn=lambda x: 1 / (x + 1), scale_mode="iterations"),
    lambda s, o: s.OneCycleLR(o, [0.5, 0.7], 20),
    lambda s, o: s.OneCycleLR(o, 0.5, epochs=3, steps_per_epoch=7, anneal_strategy="linear", three_phase=True),
    lambda s, o: s.SWALR(o, [0.01, 0.02], 9),
    lambda s, o: s.SWALR(o, 0.01, 4, "linear"),
    lambda s, o: s.SWALR(o, 0.01, 0),
]
SCHEDULES = SIMPLE + [
    lambda s, o: s.ReduceLROnPlateau(o, patience=1, cooldown=2, min_lr=[0.002, 0], threshold=0.1),
    lambda s, o: s.ReduceLROnPlateau(o, "max", 0.5, 0, 0.5, "abs", eps=0.01),
    lambda s, o: s.ChainedScheduler([s.ConstantLR(o), s.CosineAnnealingLR(o, 6), s.StepLR(o, 2)]),
    lambda s, o: s.SequentialLR(o, [s.LinearLR(o), s.CosineAnnealingLR(o, 6), s.ExponentialLR(o, 0.5)], [4, 11]),
    lambda s, o: s.SequentialLR(o, [s.ConstantLR(o), s.CosineAnnealingWarmRestarts(o, 3), s.StepLR(o, 2)], [0, 9]),
    lambda s, o: s.SequentialLR(o, [s.ChainedScheduler([s.LinearLR(o), s.StepLR(o, 2)]), s.ConstantLR(o)], [9]),
]


class Schedulers:
    """Both modules' classes under one name. `extra` goes to every constructor."""

    def __init__(self, t, **extra):
        self.modules, self.extra = (t.optim.lr_scheduler, t.optim.swa_utils), extra

    def __getattr__(self, name):
        cls = getattr(self.modules[name == "SWALR"], name)
        return lambda *args, **options: cls(*args, **options, **self.extra)


def two_groups(t, name="SGD", rate=float):
    return getattr(t.optim, name)([{"params": t.zeros(1), "lr": rate(lr)} for lr in (0.1, 0.3)])


def run(scheduler, epochs):
    log = []
    for epoch in epochs:
        scheduler.optimizer.step()
        scheduler.step(*[METRICS[epoch]] * hasattr(scheduler, "patience"))
        log.append(saved(scheduler))
    return log


def saved(scheduler):
    return copy.deepcopy((scheduler.optimizer.state_dict(), scheduler.state_dict()))


@pytest.mark.parametrize("name", ["SGD", "Adam"])
@pytest.mark.parametrize("build", SCHEDULES)
def test_groups_and_state_at_every_epoch(build, name):
    ours, theirs = (build(Schedulers(t), two_groups(t, name)) for t in (jt, torch))
    assert saved(ours) == saved(theirs)
    assert run(ours, range(20)) == run(theirs, range(20))


@pytest.mark.parametrize("build", SCHEDULES)
def test_resuming_in_either_library_gives_the_same_bits(build):
    log = run(build(Schedulers(jt), two_groups(jt)), range(20))
    for t in (jt, torch):
        scheduler = build(Schedulers(t), two_groups(t))
        scheduler.optimizer.load_state_dict(log[6][0])
        scheduler.load_state_dict(copy.deepcopy(log[6][1]))
        assert run(scheduler, range(7, 20)) == log[7:]


@pytest.mark.parametrize("build", SIMPLE)
def test_starting_from_last_epoch_and_jumping(build):
    def rates(t):
        run(build(Schedulers(t), optimizer := two_groups(t)), range(2))
        scheduler = build(Schedulers(t, last_epoch=2), optimizer)
        log = run(scheduler, range(3))
        return log, [scheduler.step(epoch) or scheduler.get_last_lr() for epoch in (15, 0, 7.5, 9, 14)]

    assert rates(jt) == rates(torch)


@pytest.mark.parametrize("build", SCHEDULES)
def test_a_tensor_rate_is_written_in_place(build):
    optimizer = two_groups(jt, rate=jt.tensor)
    rate = optimizer.param_groups[0]["lr"]
    ours, plain = build(Schedulers(jt), optimizer), build(Schedulers(jt), two_groups(jt))
    run(ours, range(4)), run(plain, range(4))
    assert optimizer.param_groups[0]["lr"] is rate is not ours.get_last_lr()[0]
    assert rate.item() == pytest.approx(plain.get_last_lr()[0], rel=1e-4)


@pytest.mark.parametrize("module", ["lr_scheduler", "swa_utils"])
def test_signatures(module):
    def describe(t):
        found = [getattr(getattr(t.optim, module), name) for name in getattr(torch.optim, module).__all__]
        return [[(p.name, p.kind, p.default) for p in inspect.signature(each).parameters.values()] for each in found]

    assert describe(jt) == describe(torch)


def test_a_users_subclass_and_pickling():
    class Halving(jt.optim.lr_scheduler._LRScheduler):
        def get_lr(self):
            return [base / 2**self.last_epoch for base in self.base_lrs]

    assert run(Halving(two_groups(jt)), range(2))[-1][1]["_last_lr"] == [0.025, 0.075]
    scheduler = jt.optim.lr_scheduler.OneCycleLR(two_groups(jt), 1.0, 10, pct_start=0.1)
    assert scheduler.get_last_lr() == [1.0, 1.0]
    assert run(pickle.loads(pickle.dumps(scheduler)), range(3)) == run(scheduler, range(3))


def test_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        run(jt.optim.lr_scheduler.StepLR(two_groups(jt), 2), range(3))
    scheduler = jt.optim.lr_scheduler.StepLR(two_groups(jt), 2)
    for call, text in (
        (scheduler.step, "before"),
        (scheduler.get_lr, "get_last"),
        (lambda: scheduler.step(3), "epoch"),
    ):
        with pytest.warns(UserWarning, match=text):
            call()


BAD_CALLS = [
    lambda s, o: s.StepLR([], 1),
    lambda s, o: s.StepLR(o, 1, last_epoch=3),
    lambda s, o: s.ConstantLR(o, 2),
    lambda s, o: s.LinearLR(o, 0),
    lambda s, o: s.LinearLR(o, end_factor=2),
    lambda s, o: s.LambdaLR(o, [abs]),
    lambda s, o: s.MultiplicativeLR(o, 0.5),
    lambda s, o: s.CosineAnnealingWarmRestarts(o, 2.5),
    lambda s, o: s.CosineAnnealingWarmRestarts(o, 2).step(-1),
    lambda s, o: s.CyclicLR(o, 0.1, [1, 2, 3]),
    lambda s, o: s.CyclicLR(o, 0.1, 1, mode="square"),
    lambda s, o: s.OneCycleLR(o, 1),
    lambda s, o: s.OneCycleLR(o, 1, 10, pct_start=1),
    lambda s, o: s.OneCycleLR(o, 1, 10, anneal_strategy="step"),
    lambda s, o: run(s.OneCycleLR(o, 1, 10), range(11)),
    lambda s, o: s.ReduceLROnPlateau(o, factor=1),
    lambda s, o: s.ReduceLROnPlateau(o, "least"),
    lambda s, o: s.ChainedScheduler([]),
    lambda s, o: s.ChainedScheduler([s.ReduceLROnPlateau(o)]),
    lambda s, o: s.ChainedScheduler([s.StepLR(o, 1), s.StepLR(copy.deepcopy(o), 1)]),
    lambda s, o: s.SequentialLR(o, [None], []),
    lambda s, o: s.SequentialLR(o, [s.StepLR(o, 1)], [3]),
    lambda s, o: s.SWALR(o, 0.1, -1),
]


@pytest.mark.parametrize("call", BAD_CALLS)
def test_bad_calls_raise_what_pytorch_does(call):
    with pytest.raises((TypeError, ValueError, KeyError)) as expected:
        call(Schedulers(torch), two_groups(torch))
    with pytest.raises(expected.type):
        call(Schedulers(jt), two_groups(jt))


def test_warnings_point_at_the_caller():
    optimizer = jt.optim.SGD([jt.zeros(1, requires_grad=True)], lr=0.1)
    schedulers = jt.optim.lr_scheduler
    with pytest.warns(UserWarning) as caught:
        schedulers.StepLR(optimizer, 1).step(1)
        schedulers.ReduceLROnPlateau(optimizer).step(0.5, 1)
    assert [each.filename for each in caught] == [__file__] * 3
