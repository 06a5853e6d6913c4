"""Users' files: graphs in and out, meshes, and signals and classes by node."""

from gsp.io._delimited import read_table as read_table
from gsp.io._graphs import read_graph
from gsp.io._ids import Matcher as Matcher
from gsp.io._ids import clean as clean
from gsp.io._labels import read_labels
from gsp.io._layout import Layout as Layout
from gsp.io._meshes import read_mesh
from gsp.io._names import TIMES as TIMES
from gsp.io._names import key as key
from gsp.io._numbers import is_number as is_number
from gsp.io._numbers import to_numbers as to_numbers
from gsp.io._rewriting import rewritten as rewritten
from gsp.io._sets import SETS as SETS
from gsp.io._sets import read_sets as read_sets
from gsp.io._sets import set_named as set_named
from gsp.io._signals import read_signal
from gsp.io._signals import read_signal_and_layout as read_signal_and_layout
from gsp.io._source import FilePath as FilePath
from gsp.io._source import blaming as blaming
from gsp.io._source import packed as packed
from gsp.io._source import read_text as read_text
from gsp.io._table import Dialect as Dialect
from gsp.io._table import Row as Row
from gsp.io._table import Table as Table
from gsp.io._write_graph import write_graph
from gsp.io._writing import write_table as write_table
from gsp.io.formats import FORMATS as FORMATS

__all__ = ["read_graph", "read_labels", "read_mesh", "read_signal", "write_graph"]
