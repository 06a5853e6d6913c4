"""Graphs and signals from the files that users have."""

from gsp.io._graphs import FORMATS as FORMATS
from gsp.io._graphs import read_graph
from gsp.io._signals import read_labels as read_labels
from gsp.io._signals import read_signal
from gsp.io._source import FilePath as FilePath
from gsp.io._source import blaming as blaming
from gsp.io._source import decode as decode
from gsp.io._source import read_bytes as read_bytes
from gsp.io._table import Dialect as Dialect
from gsp.io._table import Row as Row
from gsp.io._table import Table as Table
from gsp.io._table import read_table as read_table
from gsp.io._writing import write_table as write_table

__all__ = ["read_graph", "read_signal"]
