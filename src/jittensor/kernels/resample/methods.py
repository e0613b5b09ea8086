"""What tells the interpolation operators apart."""

from __future__ import annotations

from typing import Any, NamedTuple


class Method(NamedTuple):
    """`curve` names the filter, which reaches `radius` elements each way. Nearest neighbours have a radius of 0."""

    rank: int
    curve: str
    radius: int = 0
    antialiases: bool = False

    def split(self, options: tuple[Any, ...]) -> tuple[bool, tuple[Any, ...]]:
        """`align_corners` and the scales, from an operator's last arguments."""
        return (options[0], options[1:]) if self.radius else (False, options)


METHODS = {
    **{f"upsample_nearest{rank}d": Method(rank, "nearest") for rank in (1, 2, 3)},
    **{f"_upsample_nearest_exact{rank}d": Method(rank, "nearest-exact") for rank in (1, 2, 3)},
    "upsample_linear1d": Method(1, "linear", 1),
    "upsample_bilinear2d": Method(2, "linear", 1),
    "upsample_trilinear3d": Method(3, "linear", 1),
    "upsample_bicubic2d": Method(2, "cubic", 2),
    "_upsample_bilinear2d_aa": Method(2, "linear", 1, True),
    "_upsample_bicubic2d_aa": Method(2, "cubic", 2, True),
    "_upsample_lanczos2d_aa": Method(2, "lanczos", 3, True),
}


def kernels_by_name(forward: Any, backward: Any) -> dict[str, Any]:
    """For a module's scope: a kernel named after each operator, made from its method."""
    return {
        name + suffix: make(method)
        for name, method in METHODS.items()
        for suffix, make in (("", forward), ("_backward", backward))
    }
