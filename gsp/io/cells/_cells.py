"""An array of texts that can be compared, grouped and read as numbers without being decoded."""

from __future__ import annotations

from typing import Any

import numpy as np

from gsp._kernels import decimals as kernels
from gsp._util.typing import Array

_WORD = 8  # the bytes of a uint64
_FIRST_BYTES = np.array([256**count - 1 for count in range(_WORD + 1)], np.uint64)  # as masks
# Odd, so that distinct keys stay distinct. pandas' own hash makes words of digits collide.
_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)
_MOST_WORDS = 8  # longer cells are quicker to group as strings
_AT_ONCE = 2**16  # about the bytes that are decoded together


class Cells:
    """Each cell is ``data[start : start + length]``, in UTF-8. Index it as an array.

    No cell holds a NUL, and the data end with a word of them.
    """

    def __init__(self, data: bytes, starts: Array, lengths: Array, texts: Array | None = None):
        self.data = data
        self.starts = starts
        self.lengths = lengths
        self._texts = texts

    @classmethod
    def of(cls, texts: Array) -> Cells:
        """From an array of strings."""
        data = encoded("\0".join(texts.flat)) + bytes(_WORD)
        stops = np.flatnonzero(np.frombuffer(data, np.uint8) == 0)[: texts.size]
        starts = np.append(0, stops + 1)[:-1]
        return cls(data, starts.reshape(texts.shape), (stops - starts).reshape(texts.shape), texts)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.starts.shape

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: Any) -> Cells:
        texts = None if self._texts is None else self._texts[index]
        return Cells(self.data, self.starts[index], self.lengths[index], texts)

    def texts(self) -> Array:
        """The cells as an array of strings. They are decoded once."""
        if self._texts is None:
            starts, lengths = self.starts.ravel(), self.lengths.ravel()
            texts = np.empty(len(starts), object)
            n_parts = int(lengths.sum() + len(lengths)) // _AT_ONCE + 1
            step = max(len(texts) // n_parts, 1)
            for first in range(0, len(texts), step):
                some = slice(first, first + step)
                texts[some] = self._decoded(starts[some], lengths[some])
            self._texts = texts.reshape(self.shape)
        return self._texts

    def _decoded(self, starts: Array, lengths: Array) -> list[str]:
        """Gather some cells into one string, with NULs between them, and split that."""
        sizes = lengths + 1
        ends = sizes.cumsum()
        sources = np.arange(ends[-1]) + (starts - (ends - sizes)).repeat(sizes)
        gathered = np.frombuffer(self.data, np.uint8)[sources]
        gathered[ends - 1] = 0
        return gathered[:-1].tobytes().decode(errors="surrogatepass").split("\0")

    def are_blank(self) -> Array:
        """Which cells are empty."""
        return self.lengths == 0

    def are(self, text: str) -> Array:
        """Which cells are equal to a text."""
        return (self.lengths == len(encoded(text))) & self.start_with(text)

    def start_with(self, text: str) -> Array:
        """Which cells start with a text."""
        raw, wanted = np.frombuffer(self.data, np.uint8), encoded(text)
        matches: Array = self.lengths >= len(wanted)
        for offset, byte in enumerate(wanted):
            if not matches.any():
                break
            matches &= raw.take(self.starts + offset, mode="clip") == byte
        return matches

    def distinct(self) -> tuple[Array, Array]:
        """A code for each cell, and the text of each code, in order of first appearance."""
        import pandas as pd

        longest = self.lengths.max(initial=0)
        if longest > _MOST_WORDS * _WORD:
            codes, texts = pd.factorize(self.texts().ravel())
            return codes.reshape(self.shape), texts

        flat = Cells(self.data, self.starts.ravel(), self.lengths.ravel())
        codes, n_codes = _factorized(flat._words(0))
        for offset in range(_WORD, longest, _WORD):
            next_codes, n_words = _factorized(flat._words(offset))
            codes, n_codes = _factorized((codes * n_words + next_codes).view(np.uint64))
        examples = np.empty(n_codes, np.intp)
        examples[codes] = np.arange(len(codes))
        return codes.reshape(self.shape), flat[examples].texts()

    def _words(self, offset: int) -> Array:
        """Eight bytes of each cell as one integer, with zeros beyond the cell's end."""
        from_each_byte = np.ndarray(len(self.data) - _WORD + 1, "<u8", self.data, strides=1)
        words: Array = from_each_byte[self.starts + np.minimum(self.lengths, offset)]
        words &= _FIRST_BYTES.take(self.lengths - offset, mode="clip")
        return words

    def plain_numbers(self, mark: str) -> Array | None:
        """The values, with NaN for blanks, if each is finite and written like -1.5e3."""
        raw = np.frombuffer(self.data, np.uint8)
        values = np.empty(self.shape)
        spans = self.starts.flatten(), self.lengths.flatten()
        if not kernels.read_decimals(raw, *spans, ord(mark), values.ravel()):
            return None
        is_hard = np.isinf(values)
        values[is_hard] = [float(text.replace(mark, ".")) for text in self[is_hard].texts()]
        return None if np.isinf(values).any() else values


def _factorized(keys: Array) -> tuple[Array, int]:
    """Number the distinct keys, which are overwritten. Return how many there are too."""
    import pandas as pd

    keys *= _SCRAMBLER
    codes, distinct = pd.factorize(keys, size_hint=1)  # a table that grows stays in the cache
    return codes, len(distinct)


def encoded(text: str) -> bytes:
    """A text in UTF-8, which here may hold whatever a string does."""
    return text.encode(errors="surrogatepass")
