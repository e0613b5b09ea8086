from bench.entries import IMAGES, T, entry

HIDDEN = T(512, 3072, low=-5, high=5)

PLAIN = (
    "relu relu6 leaky_relu elu celu selu gelu silu mish softplus softsign logsigmoid hardtanh hardsigmoid hardswish "
    "hardshrink softshrink tanhshrink glu gumbel_softmax"
)

for name in PLAIN.split():
    entry(f"nn.functional.{name}", HIDDEN)
entry("nn.functional.silu.complex", T(256, 1024, dtype="complex64"))
entry("nn.functional.threshold", HIDDEN, 0.5, -1.0)
entry("nn.functional.prelu", IMAGES, T(32))
entry("nn.functional.rrelu", HIDDEN, training=True)
entry("softmax log_softmax nn.functional.softmin", HIDDEN, -1)
for name, function in {
    "softmax": lambda t: t.softmax,
    "log_softmax": lambda t: t.log_softmax,
    "nn.functional.softmin": lambda t: t.nn.functional.softmin,
}.items():
    entry(f"{name}.with_dtype", HIDDEN, call=lambda t, x, function=function: function(t)(x, -1, dtype=t.float64))
entry("_softmax_backward_data", HIDDEN, HIDDEN, call=lambda t, x, y: t._softmax_backward_data(x, y, -1, t.float32))
