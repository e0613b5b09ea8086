from bench.entries import IMAGES, T, entry

entry("nn.functional.unfold", T(4, 32, 56, 56), 3, padding=1)
entry("nn.functional.unfold.tiles", T(16, 3, 224, 224), 16, stride=16)
entry("nn.functional.fold", T(4, 288, 3136), (56, 56), 3, padding=1)
entry("nn.functional.pixel_shuffle nn.functional.pixel_unshuffle", IMAGES, 2)
entry("nn.functional.channel_shuffle nn.functional.native_channel_shuffle", IMAGES, 4)
for name in ("pixel_shuffle", "channel_shuffle"):
    entry(
        f"nn.functional.{name}.channels_last",
        T(16, 28, 28, 128),
        call=lambda t, x, name=name: getattr(t, name)(x.permute(0, 3, 1, 2), 2),
    )
