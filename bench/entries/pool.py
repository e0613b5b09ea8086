import numpy as np

from bench.entries import IMAGES, T, entry

INPUTS = {1: T(16, 64, 1024), 2: IMAGES, 3: T(4, 16, 16, 32, 32)}


def maxima_of_pairs(*shape: int) -> T:
    """Indices that a pooling with windows of 2 could give."""
    rank = len(shape) - 2
    corners = np.ravel_multi_index(tuple(2 * np.indices(shape[2:])), [2 * size for size in shape[-rank:]])
    return T(*shape, low=0, high=2, dtype="int64", then=lambda offsets: offsets + corners)


def channels_last(name: str, *arguments: int) -> None:
    entry(
        f"nn.functional.{name}.channels_last",
        T(16, 56, 56, 32),
        call=lambda t, x: getattr(t.nn.functional, name)(x.permute(0, 3, 1, 2), *arguments),
    )


for rank, x in INPUTS.items():
    entry(f"nn.functional.max_pool{rank}d nn.functional.avg_pool{rank}d", x, 3, 2, 1)
    entry(f"nn.functional.adaptive_avg_pool{rank}d nn.functional.adaptive_max_pool{rank}d", x, (100, 7, 6)[rank - 1])
    entry(f"nn.functional.lp_pool{rank}d", x, 2, 2)
    halved = (*x.shape[:2], *[size // 2 for size in x.shape[2:]])
    entry(
        f"nn.functional.max_unpool{rank}d nn.functional.max_unpool{rank}d.grad", T(*halved), maxima_of_pairs(*halved), 2
    )
    if rank > 1:
        samples = T(*x.shape[:2], rank, low=0, high=1, constant=True)
        entry(f"nn.functional.fractional_max_pool{rank}d", x, 2, output_ratio=(0.7,) * rank, _random_samples=samples)
entry("nn.functional.adaptive_avg_pool2d.global nn.functional.adaptive_max_pool2d.global", IMAGES, 1)
channels_last("max_pool2d", 3, 2, 1)
channels_last("avg_pool2d", 3, 2, 1)
channels_last("adaptive_avg_pool2d", 6)
channels_last("adaptive_max_pool2d", 6)
entry(
    "max_pool2d_with_indices_backward",
    T(16, 32, 28, 28),
    T(*IMAGES.shape, constant=True),
    maxima_of_pairs(16, 32, 28, 28),
    call=lambda t, grad, x, indices: t.ops.aten.max_pool2d_with_indices_backward(grad, x, 2, 2, 0, 1, False, indices),
)
