"""Fingerprints from packed binary or from text, as rows of packed bits."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kcenter_spark.geometry.arrays import Features, Indices, Mask
from kcenter_spark.tables import arrow

NOT_A_DIGIT = 255
DIGITS = np.full(256, NOT_A_DIGIT, np.uint8)
DIGITS[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


def as_bytes(cells: pa.Array) -> tuple[pa.Array, Indices]:
    """Binary cells, without any spaces around text, and their lengths."""
    cells = (pc.utf8_trim_whitespace(cells) if arrow.is_text(cells.type) else cells).cast(pa.large_binary())
    return cells, np.where(arrow.is_present(cells), arrow.to_numpy(pc.binary_length(cells)), 0)


def byte_matrix(cells: pa.Array, length: int) -> Features:
    """Of cells that all have this length."""
    _, offsets, data = cells.buffers()
    start = int(np.frombuffer(offsets, np.int64)[cells.offset])
    return np.frombuffer(data, np.uint8, len(cells) * length, start).reshape(len(cells), length)


def from_text(characters: Features, is_hex: bool) -> tuple[Features, Mask]:
    """Packed bits, and the rows that hold any other character."""
    if not is_hex:
        digits = characters - np.uint8(ord("0"))
        return np.packbits(digits, axis=1), digits.max(axis=1) > 1
    digits = np.pad(DIGITS[characters], ((0, 0), (0, characters.shape[1] % 2)))
    return (digits[:, ::2] << 4) | digits[:, 1::2], digits.max(axis=1) == NOT_A_DIGIT


def shows_hex(text: pa.Array, bits: int | None) -> bool:
    """Whether any cell can only be hex. One of 0s and 1s can too, if it is a quarter as long as expected."""
    cells, lengths = as_bytes(text)
    if bits and (lengths * 4 == bits).any():
        return True
    return bool(pc.any(pc.match_substring_regex(cells, "^[01]*[2-9a-fA-F][0-9a-fA-F]*$")).as_py())
