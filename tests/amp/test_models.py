"""Layers under autocast, beside PyTorch's with the same weights."""

import pytest
import torch as reference

import jittensor as torch
from tests.compare import assert_same, leaves


def carried(tensor):
    return torch.from_numpy(tensor.detach().numpy().copy())


def pair(make):
    reference.manual_seed(0)
    ours, theirs = make(torch), make(reference)
    ours.load_state_dict({name: carried(value) for name, value in theirs.state_dict().items()})
    return ours, theirs


def results_and_gradients(library, layer, x, inside, enabled=True):
    layer.zero_grad()
    with library.autocast("cpu", enabled=enabled):
        results = leaves(layer(x))
    with library.autocast("cpu", enabled=enabled and inside):
        results[0].backward(x.to(results[0].dtype))
    return [each.detach() for each in results], [each.grad for each in layer.parameters()]


@pytest.mark.parametrize("inside", [False, True])
def test_a_transformer_layer(inside):
    ours, theirs = pair(lambda t: t.nn.TransformerEncoderLayer(8, 2, 8, 0.0, "gelu", norm_first=True))
    x = reference.randn(3, 2, 8)
    got, want = (
        results_and_gradients(torch, ours, carried(x), inside),
        results_and_gradients(reference, theirs, x, inside),
    )
    assert_same(got, want, precision="bfloat16")


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize("name", ["LSTM", "GRU", "RNN", "LSTMCell", "GRUCell", "RNNCell"])
def test_recurrent_layers(name, inside, request):
    if name != "LSTM" and not request.config.getoption("--full"):
        pytest.skip("needs --full")
    ours, theirs = pair(lambda t: getattr(t.nn, name)(8, 8))
    x = reference.randn(2, 8) if name.endswith("Cell") else reference.randn(5, 2, 8)
    got = results_and_gradients(torch, ours, carried(x), inside)
    # PyTorch's LSTM casts its input itself only with oneDNN, and then fails on processors that lack bfloat16.
    want = results_and_gradients(reference, theirs, x.bfloat16() if name == "LSTM" else x, inside)
    assert_same(got, want, precision="bfloat16")


def test_a_recurrent_layer_refuses_mixed_dtypes_without_autocast():
    with torch.profiler.profile(), pytest.raises(ValueError, match="does not match"):
        torch.nn.LSTM(8, 8)(torch.empty(5, 2, 8, dtype=torch.bfloat16))


@pytest.mark.parametrize(("device_type", "dtype"), [("cpu", "bfloat16"), ("cpu", "float16"), ("cuda", "float16")])
def test_a_language_model_learns(device_type, dtype, request):
    if not request.config.getoption("--full"):
        pytest.skip("needs --full")
    torch.manual_seed(0)
    nn, scaler = torch.nn, torch.GradScaler(device_type)
    embed, layer = nn.Embedding(8, 16, device=device_type), nn.TransformerEncoderLayer(16, 2, 16, device=device_type)
    attend = nn.MultiheadAttention(16, 2, device=device_type)
    parameters = [*embed.parameters(), *layer.parameters(), *attend.parameters()]
    optimizer, losses = torch.optim.AdamW(parameters, 2e-2, fused=True), []
    tokens = torch.arange(8, device=device_type)
    mask = nn.Transformer.generate_square_subsequent_mask(8, device=device_type)
    for _ in range(30):
        with torch.autocast(device_type, getattr(torch, dtype)):
            x = layer(embed(tokens), mask, is_causal=True)
            logits = nn.functional.linear(x + attend(x, x, x, attn_mask=mask)[0], embed.weight)
            loss = nn.functional.cross_entropy(logits, tokens.roll(1))
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(parameters, 1.0)
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.item())
    assert (logits.dtype, loss.dtype) == (getattr(torch, dtype), torch.float32)
    assert losses[-1] < 0.1 * losses[0]
