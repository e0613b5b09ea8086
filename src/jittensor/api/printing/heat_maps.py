"""Matrices as small PNG images. Strength is opacity, so zero has the colour of the page."""

from __future__ import annotations

import base64
import struct
import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jittensor.api.printing.markup import BLUE, ORANGE

# A cell is an index into the palette: LEVELS of blue from strong to faint, nothing, LEVELS of orange, and the marks.
LEVELS = 60
BLANK = LEVELS
MINUS_INF, PLUS_INF, NAN, _INK = range(2 * LEVELS + 1, 2 * LEVELS + 5)
_OPACITIES = [round(20 + 235 * level / LEVELS) for level in range(1, LEVELS + 1)]
_PALETTE = [
    *[(*BLUE, opacity) for opacity in reversed(_OPACITIES)],
    (0, 0, 0, 0),
    *[(*ORANGE, opacity) for opacity in _OPACITIES],
    *[(0, 150, 110, 255), (215, 25, 45, 255), (190, 30, 220, 255), (255, 255, 255, 255)],
]
# Marks differ in shape as well as in colour, and stay this wide however small a cell is.
MARK_PIXELS = 9
_ROWS, _COLUMNS = np.indices((MARK_PIXELS, MARK_PIXELS)) - MARK_PIXELS // 2
_INSIDE = np.maximum(abs(_ROWS), abs(_COLUMNS)) <= 2
_STROKES = {
    MINUS_INF: _INSIDE & (_ROWS == 0),
    PLUS_INF: _INSIDE & (_ROWS * _COLUMNS == 0),
    NAN: _INSIDE & (abs(_ROWS) == abs(_COLUMNS)),
}
_LARGEST_CELL, _THINNEST = 22, 14


class Scale(NamedTuple):
    """Colours are symmetric about zero if it lies between `low` and `high`. Otherwise they span just that range."""

    low: float
    high: float

    def cells(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        reach = max(-self.low, self.high) or 1.0
        floor = max(self.low, -self.high, 0.0) / reach if self.low != self.high else 0.0
        finite = np.where(np.isfinite(values), values, 0.0)
        levels = np.clip(np.ceil((abs(finite) / reach - floor) / (1 - floor) * LEVELS), 1, LEVELS)
        return marked((BLANK + np.sign(finite) * levels).astype(np.uint8), values)


def marked(cells: NDArray[np.uint8], values: NDArray[Any]) -> NDArray[np.uint8]:
    cells[values == -np.inf], cells[values == np.inf], cells[np.isnan(values)] = MINUS_INF, PLUS_INF, NAN
    return cells


def block_for(shape: tuple[int, ...], room: tuple[int, int]) -> tuple[int, int]:
    """How many rows and columns share a cell, of two pixels at least. As many of each, unless the matrix is thin."""
    least = [-(-size // (pixels // 2)) for size, pixels in zip(shape, room, strict=True)]
    height, width = (max(own, min(max(least), size // 32)) for own, size in zip(least, shape, strict=True))
    return height, width


def pooled(values: NDArray[Any], block: tuple[int, int]) -> NDArray[Any]:
    """From each block, a NaN if it has one, or else the value that is farthest from zero."""
    high = low = values
    for axis, size in enumerate(block):
        starts = np.arange(0, values.shape[axis], size)
        high, low = np.maximum.reduceat(high, starts, axis), np.minimum.reduceat(low, starts, axis)
    return np.where(-low > high, low, high)


def picture(cells: NDArray[np.uint8], room: tuple[int, int], description: str) -> str:
    """An `img` of about `room` pixels at most. The description must be fit for an attribute."""
    rows, columns = cells.shape
    side = max(1, min(room[0] // rows, room[1] // columns, _LARGEST_CELL))
    height, width = max(side, -(-_THINNEST // rows)), max(side, -(-_THINNEST // columns))
    pixels = cells.repeat(height, 0).repeat(width, 1)
    for mark in _STROKES:
        _stamp(pixels, np.argwhere(cells == mark) * (height, width) + (height // 2, width // 2), mark, height * width)
    source = base64.b64encode(_png(pixels)).decode()
    style = (
        "border:1px solid rgba(128,128,128,0.5);margin:0;padding:0;vertical-align:middle;background-color:transparent"
    )
    return f'<img alt="{description}" style="{style}" src="data:image/png;base64,{source}">'


def _stamp(pixels: NDArray[np.uint8], centres: NDArray[Any], mark: int, cell_area: int) -> None:
    """Draw a mark's sign at the centres. It spreads past a lone cell, but never past the edge of a region."""
    if len(centres) > 2000:  # their colour shows so many well enough
        return
    sign = np.where(_STROKES[mark], _INK, mark)
    for top, left in np.clip(centres - MARK_PIXELS // 2, 0, np.subtract(pixels.shape, MARK_PIXELS)).tolist():
        square = pixels[top : top + MARK_PIXELS, left : left + MARK_PIXELS]
        area, has_others = (square == mark).sum(), ((square >= MINUS_INF) & (square != mark)).any()
        if area == square.size or (area <= cell_area and not has_others):
            square[...] = sign


def _png(pixels: NDArray[np.uint8]) -> bytes:
    chunks = {
        b"IHDR": struct.pack(">2I5B", pixels.shape[1], pixels.shape[0], 8, 3, 0, 0, 0),  # 8 bits, with a palette
        b"PLTE": bytes([part for colour in _PALETTE for part in colour[:3]]),
        b"tRNS": bytes([colour[3] for colour in _PALETTE]),
        b"IDAT": zlib.compress(np.pad(pixels, ((0, 0), (1, 0))).tobytes()),  # each row starts with its filter: none
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        [len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4) for kind, data in chunks.items()]
    )
