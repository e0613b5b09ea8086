# mypy: disable-error-code="empty-body"
"""The words that CUDA kernels add to the vocabulary. See docs/cuda-kernels.md.

Each that talks to other threads has two bodies: an instruction of PTX, and the same effect for the emulator.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from jittensor.codegen.cuda.abi import (
    AT_BLOCK,
    AT_WARP,
    MAIL,
    MAIL_ROW,
    MAIL_WORDS,
    STATE,
    THREAD_WORDS,
    WARP_SIZE,
)
from jittensor.codegen.vocabulary import (
    In,
    Out,
    Vec,
    bitcast,
    convert,
    dtype_of,
    each,
    is_bool,
    is_complex,
    is_tuple,
    like,
    primitive,
    unroll,
)
from jittensor.core.dtypes import float32, int32, int64, uint32

_Kernel = TypeVar("_Kernel", bound=Callable[..., None])


def spares_registers(kernel: _Kernel) -> _Kernel:
    """Marks a kernel that waits on memory, and so gains more from many resident blocks than from many registers."""
    kernel.__dict__["spares_registers"] = True
    return kernel


@primitive
def thread_index() -> int:
    """This thread's place in its block."""


@primitive
def block_index() -> int: ...
@primitive
def block_count() -> int: ...
@primitive
def block_size() -> int:
    """The threads in a block: a constant."""


@primitive
def architecture() -> int:
    """The compute capability, such as 80 or 90: a constant. The emulator is 80."""


@primitive
def is_emulated() -> bool:
    """A constant."""


@primitive
def load_wide(pointer: In, index: int, width: int) -> Vec:
    """`vload` as one instruction of up to 16 bytes. The address must be a multiple of the bytes loaded."""


@primitive
def store_wide(pointer: Out, index: int, value: Vec) -> None:
    """`vstore` as one instruction of up to 16 bytes. The address must be a multiple of the bytes stored."""


@primitive
def expect_aligned(pointer: In, size: int) -> None:
    """Make the emulator fault, as a device would, unless the address is a multiple of `size` bytes."""


@primitive
def add_atomically(pointer: Out, index: int, value: int) -> int:
    """On int32 or int64, whose sums do not depend on their order. Returns the value from before."""


@primitive
def min_atomically(pointer: Out, index: int, value: int) -> int: ...
@primitive
def max_atomically(pointer: Out, index: int, value: int) -> int: ...
@primitive
def device_pointer(address: int, dtype: Any) -> Out:
    """`pointer_at`, for an address of device memory that the host supplied."""


@primitive
def ptx(template: str, results: Any, *operands: Any) -> Any:
    """Inline PTX. `results` is None, a dtype or a tuple of them; they are `$0`, `$1`, ..., and the operands follow."""


@primitive
def emulated_thread() -> Out:
    """The emulator's record of this thread."""


@primitive
def suspend() -> None:
    """Let the emulator run other threads."""


def lane_index() -> int:
    return thread_index() & WARP_SIZE - 1


def warp_index() -> int:
    return thread_index() >> 5


def sync_block() -> None:
    """Wait for every thread of the block that has not returned. Their writes are then visible."""
    if is_emulated():
        emulated_thread()[STATE] = AT_BLOCK
        suspend()
    else:
        ptx("bar.sync 0;", None)


def sync_warp() -> None:
    """Like every word that involves the warp, it must be reached by all 32 lanes together."""
    if is_emulated():
        emulated_thread()[STATE] = AT_WARP
        suspend()
    else:
        ptx("bar.warp.sync 0xffffffff;", None)


def post(*words: Any) -> In:
    """In the emulator, publish integers to the warp. Lane k's are then at `k * THREAD_WORDS` from the result."""
    thread = emulated_thread()
    row = MAIL_WORDS - thread[MAIL_ROW]
    thread[MAIL_ROW] = row
    place = MAIL + row
    for word in words:
        thread[place] = word
        place += 1
    sync_warp()
    return thread + (MAIL + row - lane_index() * THREAD_WORDS)


def _shuffle_word(word: Any, lane: int) -> Any:
    if is_emulated():
        return convert(post(word)[(lane & WARP_SIZE - 1) * THREAD_WORDS], int32)
    return ptx("shfl.sync.idx.b32 $0, $1, $2, 31, 0xffffffff;", int32, word, convert(lane, int32))


def shuffle_from(x: Any, lane: int) -> Any:
    """The value of `x`, a scalar or a tuple of them, in another lane of the warp. The lane is taken modulo 32."""
    if is_tuple(x):
        return each(shuffle_from, x, lane)
    if is_complex(x):
        return complex(shuffle_from(x.real, lane), shuffle_from(x.imag, lane))
    if is_bool(x):
        return _shuffle_word(convert(x, int32), lane) != 0
    if dtype_of(x) in (float32, int32, uint32):
        return bitcast(_shuffle_word(bitcast(x, int32), lane), dtype_of(x))
    bits = bitcast(x, int64)
    low, high = _shuffle_word(convert(bits, int32), lane), _shuffle_word(convert(bits >> 32, int32), lane)
    return like(bitcast(convert(high, int64) << 32 | convert(low, int64) & 0xFFFFFFFF, dtype_of(x)), x)


def shuffle_xor(x: Any, bits: int) -> Any:
    return shuffle_from(x, lane_index() ^ bits)


def ballot(condition: bool) -> int:
    """An integer whose bit k is the condition in lane k."""
    if is_emulated():
        votes, bits = post(convert(condition, int64)), 0
        for lane in range(WARP_SIZE):
            bits |= votes[lane * THREAD_WORDS] << lane
        return bits
    template = "{.reg .pred p; setp.ne.s32 p, $1, 0; vote.sync.ballot.b32 $0, p, 0xffffffff;}"
    return convert(ptx(template, uint32, convert(condition, int32)), int64)


def warp_reduce(x: Any, combine: Any, width: int = WARP_SIZE) -> Any:
    """`combine` over each group of `width` lanes (a constant power of two). It must commute; every lane gets it."""
    for step in unroll(5):
        if 1 << step < width:
            x = combine(x, shuffle_xor(x, 1 << step))
    return x


def block_reduce(x: Any, combine: Any, partials: Out) -> Any:
    """`combine` over a scalar of every thread, for every thread. `partials` is shared memory for one of each warp."""
    x = warp_reduce(x, combine)
    if block_size() > WARP_SIZE:
        sync_block()  # `partials` may still be in use by an earlier reduction
        if lane_index() == 0:
            partials[warp_index()] = x
        sync_block()
        x = like(partials[0], x)
        for warp in unroll(1, block_size() // WARP_SIZE):
            x = combine(x, like(partials[warp], x))
    return x
