import pickle

import pytest

import jittensor as jt
from tests.optim.test_steps import compare, draw

AVERAGES = [
    lambda swa: {},
    lambda swa: {"avg_fn": swa.get_swa_avg_fn()},
    lambda swa: {"avg_fn": swa.get_ema_avg_fn(0.7)},
    lambda swa: {"multi_avg_fn": swa.get_ema_multi_avg_fn(0.7)},
]


def network(t):
    return t.nn.Sequential(t.nn.Linear(3, 4), t.nn.BatchNorm1d(4))


def shuffle(t, rng, model):
    for each in model.parameters():
        each.detach().copy_(draw(t, rng, each.shape))
    model(draw(t, rng, (5, 3)))


@pytest.mark.parametrize("use_buffers", [False, True])
@pytest.mark.parametrize("options", AVERAGES)
def test_averages(options, use_buffers):
    def run(t, rng):
        averaged = t.optim.swa_utils.AveragedModel(
            model := network(t), use_buffers=use_buffers, **options(t.optim.swa_utils)
        )
        for _ in range(4):
            shuffle(t, rng, model)
            averaged.update_parameters(model)
        averaged = pickle.loads(pickle.dumps(averaged)) if t is jt else averaged
        return list(averaged.state_dict().items()), averaged.eval()(draw(t, rng, (2, 3)))

    compare(run)


def test_update_bn():
    def run(t, rng):
        shuffle(t, rng, model := network(t))
        t.optim.swa_utils.update_bn([draw(t, rng, (5, 3)), (draw(t, rng, (6, 3)), None)], model.eval(), "cpu")
        return list(model.buffers()), model.training, model[1].momentum

    compare(run)


def test_bad_input():
    swa, model = jt.optim.swa_utils, network(jt).eval()
    with pytest.raises(ValueError, match="decay"):
        swa.get_ema_multi_avg_fn(1.5)
    with pytest.raises(AssertionError, match="only one"):
        swa.AveragedModel(model, avg_fn=min, multi_avg_fn=min)
    with pytest.raises(ValueError, match="differ"):
        swa.AveragedModel(model).update_parameters(model[0])
    with pytest.raises(RuntimeError):
        swa.update_bn([jt.ones(2, 9)], model)
    assert (model.training, model[1].momentum) == (False, 0.1)
