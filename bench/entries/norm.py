from typing import Any

from bench.entries import IMAGES, T, entry

TOKENS, PER_FEATURE = T(8, 512, 768), T(768)
AFFINE = T(32), T(32)
RUNNING = T(32, constant=True), T(32, low=0.5, constant=True)


def channels_last(*shape: int) -> T:
    return T(*shape, then=lambda x: x.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2))


def with_update(t: Any, *operands: Any) -> Any:
    return t.ops.aten._batch_norm_with_update(*operands, 0.1, 1e-5)


entry("nn.functional.layer_norm", TOKENS, (768,), PER_FEATURE, PER_FEATURE)
entry("native_layer_norm", TOKENS, (768,), PER_FEATURE, PER_FEATURE, 1e-5)
entry("nn.functional.rms_norm", TOKENS, (768,), PER_FEATURE)
entry("nn.functional.batch_norm", IMAGES, *RUNNING, *AFFINE, training=True)
entry("native_batch_norm _native_batch_norm_legit", IMAGES, *AFFINE, *RUNNING, True, 0.1, 1e-5)
entry("_batch_norm_with_update", IMAGES, *AFFINE, *RUNNING, call=with_update)
entry("nn.functional.group_norm", T(2, 320, 64, 64), 32, T(320), T(320))
entry("nn.functional.group_norm.small_planes", T(8, 1280, 8, 8), 32, T(1280), T(1280))
entry("nn.functional.group_norm.channels_last", channels_last(2, 320, 64, 64), 32, T(320), T(320))
entry("nn.functional.group_norm.one_group", T(2, 256, 4000), 1, T(256), T(256))
entry("nn.functional.group_norm.vectors", T(1024, 512), 8, T(512), T(512))
entry(
    "native_group_norm",
    IMAGES,
    *AFFINE,
    16,
    32,
    56 * 56,
    8,
    1e-5,
    call=lambda t, *given: t.native_group_norm(*given)[0],
)
entry("nn.functional.instance_norm", IMAGES, None, None, *AFFINE)
entry("nn.functional.instance_norm.running", IMAGES, *RUNNING, *AFFINE)
entry("nn.functional.local_response_norm", T(8, 96, 27, 27), 5)
