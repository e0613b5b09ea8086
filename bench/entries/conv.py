from bench.entries import T, entry

FEATURES = T(8, 64, 28, 28)


def channels_last(name: str, x: T, weight: T, **options: int) -> None:
    """Both tensors are drawn with their channels last."""
    entry(
        f"nn.functional.conv2d.{name}",
        x,
        weight,
        call=lambda t, x, weight: t.conv2d(x.permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2), **options),
    )


entry("nn.functional.conv1d", T(8, 64, 1024), T(64, 64, 5), T(64), padding=2)
entry("nn.functional.conv1d.depthwise", T(8, 256, 512), T(256, 1, 31), padding=15, groups=256)
entry("nn.functional.conv1d.dilated", T(4, 64, 4096), T(64, 64, 2), dilation=256)
entry("nn.functional.conv2d", FEATURES, T(64, 64, 3, 3), T(64), padding=1)
entry("nn.functional.conv2d.stem", T(4, 3, 224, 224), T(64, 3, 7, 7), stride=2, padding=3)
entry("nn.functional.conv2d.pointwise", FEATURES, T(256, 64, 1, 1))
entry("nn.functional.conv2d.patches", T(2, 3, 224, 224), T(384, 3, 16, 16), stride=16)
entry("nn.functional.conv2d.grouped", T(8, 128, 28, 28), T(128, 4, 3, 3), padding=1, groups=32)
entry("nn.functional.conv2d.depthwise", T(8, 96, 56, 56), T(96, 1, 3, 3), padding=1, groups=96)
entry("nn.functional.conv2d.blur", T(8, 3, 224, 224), T(3, 1, 5, 5), padding="same", groups=3)
entry("nn.functional.conv2d.to_image", T(2, 64, 128, 128), T(3, 64, 3, 3), padding=1)
entry("nn.functional.conv2d.dilated", FEATURES, T(64, 64, 3, 3), padding=6, dilation=6)
entry("nn.functional.conv2d.complex", T(8, 32, 28, 28, dtype="complex64"), T(32, 32, 3, 3, dtype="complex64"))
channels_last("channels_last", T(8, 28, 28, 64), T(64, 3, 3, 64), padding=1)
channels_last("depthwise_channels_last", T(8, 56, 56, 96), T(96, 7, 7, 1), padding=3, groups=96)
entry("nn.functional.conv3d", T(2, 16, 16, 28, 28), T(32, 16, 3, 3, 3), T(32), padding=1)
entry("nn.functional.conv_transpose1d", T(4, 128, 256), T(128, 64, 16), T(64), stride=8, padding=4)
entry("nn.functional.conv_transpose2d", FEATURES, T(64, 32, 4, 4), T(32), stride=2, padding=1)
entry("nn.functional.conv_transpose3d", T(2, 32, 8, 16, 16), T(32, 16, 2, 2, 2), T(16), stride=2)
entry("conv_tbc", T(256, 16, 128), T(3, 128, 128), T(128), 1)
