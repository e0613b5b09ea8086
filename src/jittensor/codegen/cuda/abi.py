"""What the host and a CUDA kernel agree on.

A kernel has one parameter, a block of 64-bit words: the header, a word for each Address and Word (two for a complex
one), the launch's static words, and its tables.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from jittensor.codegen.signature import Node, Signature

if TYPE_CHECKING:
    from jittensor.codegen.loader import Unit

WARP_SIZE = 32

# The header. A call's launches that can fail are numbered from FIRST, and OWN is this launch's number. One that fails
# writes its number at the device address GUARD, which stops the call's later launches, since they may rely on its
# checks. It also writes FAILURE_ID and the reported value at the host address MAILBOX.
GUARD, FIRST, OWN, MAILBOX, FAILURE_ID, HEADER_WORDS = range(6)

# The emulator's record of one thread. MAIL is two rows, used in turn, through which a warp's lanes exchange values.
THREAD, BLOCK, BLOCKS, SHARED, PARAMETERS, DEVICE_TAG, FRAME, FRAME_BYTES, STATE, FAULT, MAIL_ROW = range(11)
MAIL, MAIL_WORDS, THREAD_WORDS = 16, 8, 32
# Its states. One that is being measured only says how large its frame is.
NEW, AT_WARP, AT_BLOCK, DONE, MEASURING = range(5)
# What the emulator can catch a kernel at.
FOREIGN_ADDRESS, MISALIGNED, DIVERGED, SHARED_OVERRUN = range(1, 5)
# An emulated device's addresses carry a tag in these bits, so that the host cannot read through them either.
TAG_SHIFT = 56


def leaves(signature: Signature) -> list[Node]:
    return [leaf for node in signature for leaf in (leaves(node[2]) if node[0] == "tuple" else [node])]


def dynamic_words(signature: Signature) -> int:
    found = [node for node in leaves(signature) if node[0] in ("address", "word")]
    return sum([2 if kind == "word" and dtype.is_complex else 1 for kind, dtype in found])


def parameter_words(unit: Unit) -> int:
    assert unit.gpu is not None
    static = sum([node[0] in ("int", "float", "table", "scratch") for node in leaves(unit.signature)])
    return HEADER_WORDS + dynamic_words(unit.signature) + static + unit.gpu.table_words
