"""Each layer beside PyTorch's: the same text, state, outputs and gradients."""

import importlib
import inspect
import math

import numpy as np
import pytest
import torch

import jittensor
from tests.compare import assert_same, leaves

CAUSAL = np.triu(np.ones((5, 5), bool), 1)
PADDING = np.array([[False] * 5, [False] * 3 + [True] * 2])
CLASSES = np.array([0, 2, 1, 2])
rng = np.random.default_rng(0)


def x(*shape):
    return rng.standard_normal(shape).astype("float32")


def encoder_layer(nn, **options):
    return nn.TransformerEncoderLayer(8, 2, 16, 0.0, **options)


def layer(source, *args, **kwargs):
    """A case: the expression that makes a layer, and what it is called with. One array becomes one tensor."""
    return pytest.param(source, args, kwargs, id=source + "".join(f" {name}" for name in kwargs))


S, B = x(5, 2, 8), x(2, 5, 8)
LAYERS = [
    layer("nn.Identity(3, unused=1)", x(3)),
    layer("nn.Linear(4, 3)", x(2, 5, 4)),
    layer("nn.Linear(4, 3, bias=False)", x(4)),
    *[layer(f"nn.{name}()", x(3, 9) * 5) for name in ("ReLU", "ReLU6", "SiLU", "GELU", "Sigmoid", "Tanh")],
    layer("nn.Sequential(nn.Linear(4, 9), nn.LeakyReLU(0.2, True), nn.Linear(9, 9), nn.ReLU(True))", x(3, 4)),
    layer("nn.GELU('tanh')", x(9)),
    layer("nn.Hardtanh(-0.5, 0.25)", x(9)),
    layer("nn.Softplus(2.0, 1.0)", x(9)),
    layer("nn.Softmax(1)", x(3, 4)),
    layer("nn.LogSoftmax(0)", x(3, 4)),
    layer("nn.Dropout(0.0)", x(3, 4)),
    layer("nn.Dropout(1.0)", x(3, 4)),
    layer("nn.Flatten()", x(2, 3, 4)),
    layer("nn.Unflatten(1, (2, -1))", x(2, 6)),
    layer("nn.Embedding(3, 4, padding_idx=-1)", CLASSES),
    layer("nn.Conv1d(2, 4, 4, padding='same')", x(2, 9)),
    layer("nn.Conv2d(4, 4, 3, 2, 1, 2, 2, False)", x(2, 4, 9, 8)),
    layer("nn.Conv3d(2, 3, (1, 2, 3))", x(1, 2, 3, 4, 5)),
    layer("nn.ConvTranspose1d(2, 3, 3, 2)", x(2, 2, 5), output_size=[12]),
    layer("nn.ConvTranspose2d(4, 2, 3, 2, 1, 1, 2)", x(2, 4, 3, 4)),
    layer("nn.ConvTranspose3d(2, 3, 2)", x(2, 2, 3, 2)),
    *[
        layer(f"nn.{name}{rank}d({options})", x(2, 3, *[5] * rank))
        for rank in (1, 2, 3)
        for name, options in (("MaxPool", "2, ceil_mode=True"), ("AvgPool", "3, 2, 1"), ("AdaptiveAvgPool", "2"))
    ],
    layer("nn.MaxPool2d(2, return_indices=True)", x(1, 2, 4, 4)),
    layer("nn.BatchNorm1d(3, momentum=None)", x(7, 3)),
    layer("nn.BatchNorm2d(3, bias=False)", x(2, 3, 4, 4)),
    layer("nn.BatchNorm3d(3, affine=False, track_running_stats=False)", x(2, 3, 2, 2, 2)),
    layer("nn.LayerNorm([2, 4])", x(3, 2, 4)),
    layer("nn.LayerNorm(4, elementwise_affine=False)", x(3, 4)),
    layer("nn.RMSNorm(4)", x(3, 4)),
    layer("nn.L1Loss(reduction='sum')", x(4), x(4)),
    layer("nn.MSELoss()", x(4), x(4)),
    layer("nn.NLLLoss(t.tensor([1.0, 2, 3]), ignore_index=1)", x(4, 3), CLASSES),
    layer("nn.CrossEntropyLoss(label_smoothing=0.1)", x(4, 3), CLASSES),
    layer("nn.BCEWithLogitsLoss(pos_weight=t.tensor([1.0, 2, 3]))", x(4, 3), x(4, 3) ** 2),
    layer("nn.MultiheadAttention(8, 2)", S, S, S),
    layer("nn.MultiheadAttention(8, 2)", S, S, S, attn_mask=x(4, 5, 5), average_attn_weights=False),
    layer("nn.MultiheadAttention(8, 2)", S, S, S, attn_mask=CAUSAL, is_causal=True, need_weights=False),
    layer("nn.MultiheadAttention(8, 4, bias=False)", x(3, 8), x(5, 8), x(5, 8), key_padding_mask=PADDING[1]),
    layer("nn.MultiheadAttention(8, 2, kdim=3, vdim=4, batch_first=True)", x(2, 1, 8), x(2, 5, 3), x(2, 5, 4)),
    layer("nn.MultiheadAttention(8, 2, 0.0, True, True, True)", S, S, S, attn_mask=CAUSAL, key_padding_mask=PADDING),
    layer("encoder_layer(nn)", S, src_mask=CAUSAL, src_key_padding_mask=PADDING, is_causal=True),
    layer("encoder_layer(nn, activation='gelu', batch_first=True, norm_first=True)", B),
    layer("encoder_layer(nn, activation=nn.SiLU(), bias=False)", x(5, 8)),
    layer("nn.TransformerEncoder(encoder_layer(nn, batch_first=True), 2, nn.LayerNorm(8))", B, mask=CAUSAL),
    layer("nn.TransformerEncoder(encoder_layer(nn, batch_first=True), 2)", B, mask=CAUSAL.T.copy()),
    layer("nn.TransformerDecoderLayer(8, 2, 16, 0.0, norm_first=True)", S, S[:3], tgt_mask=CAUSAL),
    layer("nn.Transformer(8, 2, 1, 2, 16, 0.0, batch_first=True)", B, B * 2, tgt_mask=CAUSAL, memory_mask=CAUSAL),
    layer("nn.AdaptiveLogSoftmaxWithLoss(8, 9, [2, 5], 2.0, True)", x(4, 8), np.array([0, 8, 2, 5])),
    layer("nn.AdaptiveLogSoftmaxWithLoss(8, 9, [2], 2.0)", x(8), np.array(4)),
    layer("nn.EmbeddingBag(3, 4, mode='sum', padding_idx=1)", CLASSES, np.array([0, 3]), x(4)),
    layer("nn.EmbeddingBag.from_pretrained(t.ones(3, 4), False)", CLASSES.reshape(2, 2)),
    layer("nn.InstanceNorm1d(3, affine=True, track_running_stats=True)", x(3, 5)),
    layer("nn.SyncBatchNorm.convert_sync_batchnorm(nn.Sequential(nn.BatchNorm1d(3, bias=False)))", x(7, 3)),
    layer("nn.Sequential(nn.Unfold(2, padding=1), nn.Fold((3, 3), 2, padding=1))", x(1, 2, 3, 3)),
    layer("nn.Sequential(nn.Upsample(scale_factor=2), nn.UpsamplingBilinear2d(5))", x(1, 2, 3, 3)),
    layer("nn.DataParallel(nn.Linear(4, 3))", x(2, 4)),
]


def build(t, source):
    return eval(source, {"t": t, "nn": t.nn, "encoder_layer": encoder_layer})


def run(t, module, args, kwargs, device):
    arrays = {id(a): a for a in (*args, *kwargs.values()) if isinstance(a, np.ndarray)}
    tensors = {key: t.tensor(a, device=device, requires_grad=a.dtype.kind == "f") for key, a in arrays.items()}
    args, kwargs = [tensors.get(id(a), a) for a in args], {k: tensors.get(id(a), a) for k, a in kwargs.items()}
    outputs = [module.to(device).train(mode)(*args, **kwargs) for mode in (True, True, False)]
    sum(y.sin().sum() for y in leaves(outputs) if y is not None and y.requires_grad).backward()
    return outputs, [each.grad for each in (*tensors.values(), *module.parameters())], [*module.state_dict().values()]


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(("source", "args", "kwargs"), LAYERS)
def test_layer(source, args, kwargs, device):
    torch.manual_seed(0)
    ours, theirs = build(jittensor, source), build(torch, source)
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    for parameter in theirs.parameters():
        parameter.detach().normal_(0, 0.4)
    ours.load_state_dict({name: jittensor.tensor(value.numpy()) for name, value in theirs.state_dict().items()})
    assert_same(run(jittensor, ours, args, kwargs, device), run(torch, theirs, args, kwargs, "cpu"), tolerance=5)


@pytest.mark.parametrize(
    "source",
    [
        "nn.Linear(30, 2000)",
        "nn.Conv2d(8, 2000, 3, groups=2)",
        "nn.ConvTranspose1d(8, 2000, 3)",
        "nn.Embedding(4, 1000, padding_idx=1)",
        "nn.BatchNorm1d(3)",
        "nn.RMSNorm(3)",
        "nn.MultiheadAttention(1000, 2, add_bias_kv=True, kdim=9)",
        "nn.MultiheadAttention(64, 2)",
        "nn.LayerNorm(3)",
    ],
)
def test_initial_weights_are_distributed_alike(source):
    jittensor.manual_seed(0), torch.manual_seed(0)
    for ours, theirs in zip(*[build(t, source).state_dict().values() for t in (jittensor, torch)], strict=True):
        got, want = [np.quantile(each.numpy(), [0.1, 0.5, 0.9]) for each in (ours, theirs)]
        np.testing.assert_allclose(got, want, atol=0.25 * theirs.numpy().std())


@pytest.mark.parametrize("name", jittensor.nn.modules.__all__)
def test_signature_is_pytorchs(name):
    def parameters(function):
        found = inspect.signature(function).parameters.values()
        named = [p for p in found if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        deprecated = ("min_value", "max_value")
        return [(p.name, p.kind, getattr(p.default, "__name__", p.default)) for p in named if p.name not in deprecated]

    ours, theirs = getattr(jittensor.nn, name), getattr(torch.nn, name)
    if name not in ("RNN", "GRU", "LSTM"):  # PyTorch's take *args
        assert parameters(ours.__init__) == parameters(theirs.__init__)
    if issubclass(theirs, torch.nn.Module):
        assert parameters(ours.forward) == parameters(theirs.forward)
    # Pickles and deep imports name the module of a class.
    assert getattr(importlib.import_module(theirs.__module__.replace("torch", "jittensor")), name) is ours


def test_every_layer_of_pytorchs_is_offered():
    classes = [name for name, value in vars(torch.nn).items() if isinstance(value, type)]
    assert [name for name in classes if not hasattr(jittensor.nn, name)] == []


@pytest.mark.filterwarnings("ignore")
def test_text_and_state_are_pytorchs():
    def described(t, name, args):
        module = getattr(t.nn, name)(*args)
        return repr(module), list(module.state_dict())

    for name in sorted(set(jittensor.nn.modules.__all__) - {"Transformer"}):
        for args in ((), (2,), (2, 4), (2, 4, 3)):
            try:
                expected = described(torch, name, args)
            except (TypeError, AttributeError, ValueError, AssertionError, RuntimeError):
                continue
            assert described(jittensor, name, args) == expected
            break


def test_adaptive_softmax_ranks_all_classes():
    torch.manual_seed(0)
    ours, theirs = (build(t, "nn.AdaptiveLogSoftmaxWithLoss(8, 9, [2, 5], 2.0)") for t in (jittensor, torch))
    ours.load_state_dict({name: jittensor.tensor(value.numpy()) for name, value in theirs.state_dict().items()})
    rows = x(20, 8) * 9
    for method in ("log_prob", "predict"):
        got, want = getattr(ours, method)(jittensor.tensor(rows)), getattr(theirs, method)(torch.tensor(rows))
        assert_same(got, want, tolerance=5)


@pytest.mark.parametrize("size", [3, 4])
def test_cross_map_norm(size):
    array = x(1, 7, 2, 2)
    assert_same(*[t.nn.CrossMapLRN2d(size, 0.5)(t.tensor(array)) for t in (jittensor, torch)])


def test_convolution_gradients():
    arrays = x(2, 4, 9, 8), x(4, 2, 3, 3), x(2, 4, 4, 3)

    def run(t):
        image, weight, grad = map(t.tensor, arrays)
        return (
            t.nn.grad.conv2d_input(image.shape, weight, grad, 2, 1, 2, 2),
            t.nn.grad.conv2d_weight(image, weight.shape, grad, 2, 1, 2, 2),
        )

    assert_same(run(jittensor), run(torch), tolerance=5)


def test_functional_attention():
    arrays = [x(3, 2, 8), x(5, 2, 8), x(24, 8), x(24), x(8, 8), x(8), x(4, 6, 4), x(4, 6, 4)]

    def attend(t):
        q, k, weight, bias, out_weight, out_bias, static_k, static_v = map(t.tensor, arrays)
        common = (q, k, k, 8, 2, weight, bias, None, None, False, 0.5, out_weight, out_bias, False)
        forward = t.nn.functional.multi_head_attention_forward
        return forward(*common), forward(*common, static_k=static_k, static_v=static_v, need_weights=False)

    assert_same(attend(jittensor), attend(torch), tolerance=5)


@pytest.mark.parametrize("p", [1, 2, math.inf])
def test_normalize(p):
    array = np.concatenate([x(2, 5), np.zeros((1, 5), "float32")])
    assert_same(*[t.nn.functional.normalize(t.tensor(array), p) for t in (jittensor, torch)])


@pytest.mark.parametrize(
    "source",
    [
        "nn.Dropout(1.5)",
        "nn.Conv2d(3, 4, 3, groups=2)",
        "nn.Conv2d(3, 4, 3, stride=2, padding='same')",
        "nn.Conv2d(3, 4, 3, padding_mode='mirror')",
        "nn.ConvTranspose1d(1, 1, 3, 2)(t.ones(1, 1, 5), output_size=[13])",
        "nn.Embedding(3, 4, padding_idx=3)",
        "nn.BatchNorm2d(3)(t.ones(2, 3))",
        "nn.MultiheadAttention(8, 3)",
        "nn.MultiheadAttention(8, 2)(*[t.ones(5, 2, 7)] * 3)",
        "nn.MultiheadAttention(8, 2)(*[t.ones(5, 2, 8)] * 3, is_causal=True)",
        "nn.MultiheadAttention(8, 2)(*[t.ones(5, 2, 8)] * 3, attn_mask=t.ones(1, 5))",
        "nn.MultiheadAttention(8, 2)(*[t.ones(5, 2, 8)] * 3, key_padding_mask=t.ones(5, 2))",
        "encoder_layer(nn, activation='swish')",
        "nn.GroupNorm(2, 3)",
        "nn.InstanceNorm1d(3, affine=True)(t.ones(2, 4, 5))",
        "nn.FractionalMaxPool2d(2)",
        "nn.FractionalMaxPool2d(2, output_ratio=1.5)",
        "nn.MultiMarginLoss(3)",
        "nn.TripletMarginLoss(0)",
        "nn.AdaptiveLogSoftmaxWithLoss(8, 9, [5, 2])",
        "nn.AdaptiveLogSoftmaxWithLoss(8, 9, [2])(t.ones(1, 8), t.tensor([9]))",
        "nn.Transformer(8, 2, 1, 1, 8, batch_first=True)(t.ones(2, 3, 8), t.ones(1, 3, 8))",
        "nn.LazyConv1d(2, 3, groups=2)(t.ones(1, 3, 5))",
        "nn.LazyLinear(2).weight + 1",
        "nn.LazyLinear(2).weight.shape",
    ],
)
def test_refuses_what_pytorch_does(source):
    with pytest.raises((ValueError, RuntimeError, AssertionError)) as theirs:
        build(torch, source)
    with pytest.raises(theirs.type):
        build(jittensor, source)
