from typing import Any

from bench.entries import T, entry

FEATURES = T(8, 32, 56, 56)
PHOTOS = T(4, 3, 480, 640)
PHOTO_BYTES = T(4, 3, 480, 640, low=0, high=256, dtype="uint8")


def resize(name: str, x: T, **options: Any) -> None:
    entry(f"nn.functional.interpolate.{name}", x, **options)


def resize_channels_last(name: str, x: T, **options: Any) -> None:
    """The tensor is drawn as (batch, height, width, channels)."""
    resize(name, x, call=lambda t, x: t.nn.functional.interpolate(x.permute(0, 3, 1, 2), **options))


resize("nearest", FEATURES, scale_factor=2)
resize("nearest.signals", T(4, 64, 4000), scale_factor=4)
resize("nearest-exact", PHOTOS, size=(224, 224), mode="nearest-exact")
resize("linear", T(4, 64, 4000), scale_factor=2, mode="linear")
resize("linear.one_signal", T(1, 1, 160_000), size=441_000, mode="linear")
resize("bilinear", FEATURES, scale_factor=2, mode="bilinear")
resize("bilinear.shrink", PHOTOS, size=(224, 224), mode="bilinear")
resize("bilinear.uint8", PHOTO_BYTES, size=(224, 224), mode="bilinear", antialias=True)
resize("bicubic", FEATURES, scale_factor=2, mode="bicubic")
resize("lanczos", PHOTOS, size=(224, 224), mode="lanczos", antialias=True)
resize("trilinear", T(2, 8, 16, 32, 32), scale_factor=2, mode="trilinear")
resize("area", PHOTOS, size=(224, 224), mode="area")
resize_channels_last("nearest.channels_last", T(8, 56, 56, 32), scale_factor=2)
resize_channels_last("bilinear.channels_last", T(8, 56, 56, 32), scale_factor=2, mode="bilinear")
resize_channels_last(
    "bicubic.uint8_channels_last",
    T(4, 480, 640, 3, low=0, high=256, dtype="uint8"),
    size=(224, 224),
    mode="bicubic",
    antialias=True,
)
entry("nn.functional.upsample_nearest nn.functional.upsample_bilinear", FEATURES, size=(96, 96))
entry("_upsample_bilinear2d_aa", PHOTOS, call=lambda t, x: t.ops.aten._upsample_bilinear2d_aa(x, (224, 224), False))
