import numpy as np

from bench.entries import T, entry


def flow(*shape: int) -> T:
    """A grid whose points stray a little from their own pixels, as in warping."""
    centres = np.stack(np.meshgrid(*[np.linspace(-1, 1, size) for size in shape[1:]], indexing="ij")[::-1], -1)
    return T(*shape, len(shape) - 1, low=-0.05, high=0.05, then=lambda noise: noise + centres)


entry("nn.functional.grid_sample", T(8, 32, 56, 56), flow(8, 56, 56), align_corners=False)
entry("nn.functional.grid_sample.bicubic", T(4, 3, 224, 224), flow(4, 224, 224), "bicubic", "reflection", False)
entry("nn.functional.grid_sample.nearest", T(8, 3, 224, 224), flow(8, 224, 224), "nearest", "zeros", False)
entry("grid_sampler_2d", T(8, 3, 224, 224), flow(8, 224, 224), 0, 1, True)
entry("grid_sampler_3d", T(2, 4, 32, 32, 32), flow(2, 32, 32, 32), 0, 0, False)
entry("nn.functional.affine_grid", T(16, 2, 3), (16, 3, 224, 224), False)
