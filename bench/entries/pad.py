from bench.entries import IMAGES, entry

entry("constant_pad_nd", IMAGES, (1, 1, 1, 1))
for mode in ("constant", "reflect", "replicate", "circular"):
    entry(f"nn.functional.pad.{mode}", IMAGES, (2, 2, 2, 2), mode)
entry("nn.functional.pad.replicate_negative", IMAGES, (-2, 3, 1, -1), "replicate")
