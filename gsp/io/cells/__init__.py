"""The cells of a table as spans of its bytes, so that a large one needs no string for each."""

from gsp.io.cells._cells import Cells
from gsp.io.cells._regular import split_regular

__all__ = ["Cells", "split_regular"]
