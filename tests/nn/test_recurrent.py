"""Recurrent layers, cells and packed sequences beside PyTorch's."""

import copy
import pickle

import numpy as np
import pytest
import torch

import jittensor
from tests.compare import assert_same, leaves

LENGTHS = [2, 5, 1, 5]


def noise(t, *shape, dtype="float64"):
    values = np.random.default_rng(sum(shape)).standard_normal(shape)
    return t.tensor(values, dtype=getattr(t, dtype)).requires_grad_()


def twins(name, *arguments, dtype="float64", **options):
    torch.manual_seed(0)
    ours, theirs = [getattr(t.nn, name)(*arguments, dtype=getattr(t, dtype), **options) for t in (jittensor, torch)]
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict({key: jittensor.tensor(value.numpy()) for key, value in theirs.state_dict().items()})
    return ours, theirs


def with_gradients(t, results, inputs, **options):
    results = [x for x in leaves(results) if x is not None]
    loss = sum(x.sin().sum() for x in results if x.requires_grad)
    return [results, t.autograd.grad(loss, leaves(inputs), **options)]


def assert_agree(run, layers, tolerance=10):
    assert_same(run(jittensor, layers[0]), run(torch, layers[1]), tolerance)


LAYERS = [
    ("RNN", {}),
    ("RNN", {"nonlinearity": "relu", "bias": False, "bidirectional": True}),
    ("GRU", {"num_layers": 2, "bidirectional": True, "batch_first": True}),
    ("LSTM", {"num_layers": 2, "batch_first": True, "dropout": 1.0}),
    ("LSTM", {"num_layers": 2, "bidirectional": True, "proj_size": 4, "bias": False}),
]


@pytest.mark.parametrize("form", ["batched", "unbatched", "packed", "stateless", "empty"])
@pytest.mark.parametrize(("name", "options"), LAYERS, ids=str)
def test_layers(name, options, form):
    def run(t, layer):
        batch = {"unbatched": (), "empty": (0,)}.get(form, (4,))
        x = given = noise(t, *batch, 5, 3) if layer.batch_first else noise(t, 5, *batch, 3)
        states = [noise(t, len(layer.all_weights), *batch, size) for size in (layer.proj_size or 11, 11)]
        states = [] if form == "stateless" else states[: 1 + (name == "LSTM")]
        if form == "packed":
            given = t.nn.utils.rnn.pack_padded_sequence(x, LENGTHS, layer.batch_first, enforce_sorted=False)
        layer.flatten_parameters()
        arguments = given, tuple(states) if len(states) == 2 else states[0] if states else None
        with t.no_grad():
            inferred = layer(*arguments)
        return inferred, with_gradients(t, layer(*arguments), [x, states, layer.all_weights])

    assert_agree(run, twins(name, 3, 11, **options))


@pytest.mark.parametrize("name", ["GRU", "LSTM"])
def test_wide_layers_give_the_same_bits_at_any_thread_count(name):
    def run(t, layer):
        x = noise(t, 6, 15, 3, dtype="float32")
        return with_gradients(t, layer(x), [x, layer.all_weights])

    layers, before, found = twins(name, 3, 83, bidirectional=True, dtype="float32"), jittensor.get_num_threads(), []
    try:
        for count in (1, 3):
            jittensor.set_num_threads(count)
            found.append(leaves(run(jittensor, layers[0])))
    finally:
        jittensor.set_num_threads(before)
    assert all(map(jittensor.equal, *found))
    assert_same(found[0], run(torch, layers[1]), tolerance=20)


@pytest.mark.parametrize("part", [0, 1, 2])
def test_a_loss_of_one_result_alone(part):
    def run(t, layer):
        return with_gradients(t, leaves(layer(noise(t, 3, 2, 3)))[part], layer.all_weights)

    assert_agree(run, twins("LSTM", 3, 5))


@pytest.mark.parametrize("name", ["GRU", "LSTM"])
def test_second_order_through_a_state_that_came_from_the_same_weights(name):
    def run(t, layer):
        x = noise(t, 3, 2, 3)
        first = with_gradients(t, layer(x, layer(x)[1])[0], layer.all_weights, create_graph=True)
        return first, with_gradients(t, first[1], layer.all_weights)

    assert_agree(run, twins(name, 3, 5))


@pytest.mark.parametrize("batch", [(), (4,)])
@pytest.mark.parametrize(
    ("name", "options"),
    [("RNNCell", {}), ("RNNCell", {"nonlinearity": "relu"}), ("GRUCell", {"bias": False}), ("LSTMCell", {})],
)
def test_cells(name, options, batch):
    def run(t, cell):
        x = noise(t, *batch, 3)
        return with_gradients(t, cell(x, cell(x)), [x, *cell.parameters()])

    assert_agree(run, twins(name, 3, 11, **options))


def test_an_output_may_be_written_and_a_state_is_left_alone():
    def run(t, layer):
        state = noise(t, 1, 2, 5)
        output, last = layer(noise(t, 3, 2, 3), state)
        return state, with_gradients(t, [output.mul_(2), last], layer.all_weights)

    assert_agree(run, twins("GRU", 3, 5))


def test_dropout_acts_between_layers_and_only_in_training():
    layer, x = jittensor.nn.GRU(3, 11, 2, dropout=0.5).double(), noise(jittensor, 5, 4, 3)
    (output, trained), (_, plain) = layer(x), layer.eval()(x)
    assert output.count_nonzero() == output.numel()
    assert [trained[0].equal(plain[0]), trained[1].equal(plain[1])] == [True, False]


def test_copies_and_replaced_weights_are_used():
    layer, x = jittensor.nn.RNN(3, 5, bias=False).double(), noise(jittensor, 1, 2, 3)
    before, copies = layer(x)[0], [copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))]
    layer.weight_ih_l0 = jittensor.nn.Parameter(jittensor.zeros_like(layer.weight_ih_l0))
    assert not layer(x)[0].any()
    assert all(each(x)[0].equal(before) for each in copies)


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_packing(batch_first, is_sorted):
    def run(t):
        rnn, x = t.nn.utils.rnn, noise(t, 4, 6, 2, 3) if batch_first else noise(t, 6, 4, 2, 3)
        lengths = t.tensor(sorted(LENGTHS, reverse=True) if is_sorted else LENGTHS, dtype=t.int32)
        packed = rnn.pack_padded_sequence(x, lengths, batch_first, is_sorted)
        pieces = rnn.unpack_sequence(packed)
        padded = rnn.pad_packed_sequence(packed, batch_first, -1.5, 7), rnn.pad_packed_sequence(packed.long())
        assert packed.double() is packed.cpu() is packed
        assert type(pickle.loads(pickle.dumps(packed.long()))) is rnn.PackedSequence
        return packed.float(), with_gradients(t, [packed, padded, pieces, rnn.pack_sequence(pieces, is_sorted)], x)

    assert_same(run(jittensor), run(torch))


def gru(t, x=(2, 3, 4), h=(1, 3, 5), weights=((15, 4), (15, 5)), sizes=None):
    arguments = t.ones(h), [t.ones(shape) for shape in weights], False, 1, 0.0, False, False
    return t.gru(t.ones(x), *arguments, False) if sizes is None else t.gru(t.ones(x), t.tensor(sizes), *arguments)


def pack(t, lengths, **options):
    return t.nn.utils.rnn.pack_padded_sequence(t.ones(3, 2, 4), lengths, **options)


MISTAKES = {
    "dropout should be": lambda t: t.nn.GRU(4, 5, 2, dropout=1.5),
    "hidden_size should be of type int": lambda t: t.nn.GRU(4, 5.0),
    "num_layers must be": lambda t: t.nn.LSTM(4, 5, 0),
    "smaller than hidden_size": lambda t: t.nn.LSTM(4, 5, proj_size=5),
    "only supported for LSTM": lambda t: t.nn.RNN(4, 5, proj_size=2),
    "Unknown nonlinearity": lambda t: t.nn.RNN(4, 5, 1, "gelu"),
    "2D or 3D": lambda t: t.nn.GRU(4, 5)(t.ones(4)),
    "must be equal to input_size": lambda t: t.nn.GRU(4, 5)(t.ones(2, 3)),
    "does not match weight dtype": lambda t: t.nn.GRU(4, 5)(t.ones(2, 4).double()),
    "should also be 2-D": lambda t: t.nn.GRU(4, 5)(t.ones(2, 4), t.ones(1, 1, 5)),
    r"Expected hidden\[1\] size": lambda t: t.nn.LSTM(4, 5)(t.ones(2, 4), (t.ones(1, 5), t.ones(1, 6))),
    "one dtype": lambda t: t.nn.GRU(4, 5)(t.ones(2, 4), t.ones(1, 5).double()),
    "larger than 0": lambda t: t.nn.GRU(4, 5)(t.ones(0, 3, 4)),
    "1D or 2D": lambda t: t.nn.GRUCell(4, 5)(t.ones(1, 2, 4)),
    "inconsistent input_size": lambda t: t.nn.GRUCell(4, 5)(t.ones(2, 3)),
    "hidden1 has inconsistent": lambda t: t.nn.LSTMCell(4, 5)(t.ones(2, 4), (t.ones(2, 5), t.ones(2, 4))),
    "hidden0 batch size": lambda t: t.nn.RNNCell(4, 5)(t.ones(2, 4), t.ones(3, 5)),
    "w_hh must have the shape": lambda t: gru(t, weights=((15, 4), (12, 5))),
    "number of RNN parameters": lambda t: gru(t, weights=((15, 4),)),
    "sorted in decreasing order": lambda t: pack(t, [1, 2]),
    "greater than 0": lambda t: pack(t, [1, 0]),
    "equal to batch_size": lambda t: pack(t, [1]),
    "1D CPU int64": lambda t: pack(t, [[2, 1]]),
    "total_length": lambda t: t.nn.utils.rnn.pad_packed_sequence(pack(t, [3, 1]), total_length=2),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_raise_pytorchs_exceptions(message):
    with pytest.raises((RuntimeError, TypeError, ValueError)) as theirs:
        MISTAKES[message](torch)
    with pytest.raises(theirs.type, match=message):
        MISTAKES[message](jittensor)


INCONSISTENT = {
    "more than the input's 3 steps": lambda t: pack(t, [4, 1]),
    "1 lengths for a batch of 2": lambda t: pack(t, [1], enforce_sorted=False),
    "add up to 5 rows": lambda t: gru(t, (6, 4), sizes=[3, 2]),
    "never increase": lambda t: gru(t, (7, 4), sizes=[3, 4]),
}


@pytest.mark.parametrize("message", INCONSISTENT)
def test_lengths_that_do_not_fit_the_data_are_refused(message):
    with pytest.raises(RuntimeError, match=message):
        INCONSISTENT[message](jittensor)
