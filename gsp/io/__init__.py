"""Users' files: graphs in and out, meshes, and signals and classes by node."""

from gsp._util.pickles import publish as _publish
from gsp.io._graph_files import FORMATS as FORMATS
from gsp.io._graph_files import read_graph, write_graph
from gsp.io._matrix_files import read_arrays as read_arrays
from gsp.io._read_labels import SETS as SETS
from gsp.io._read_labels import read_labels
from gsp.io._read_labels import read_sets as read_sets
from gsp.io._read_labels import set_named as set_named
from gsp.io._read_mesh import read_mesh
from gsp.io._read_signal import read_signal
from gsp.io._read_table import read_table as read_table
from gsp.io._sensor_files import SensorFile as SensorFile
from gsp.io._sensor_files import read_places as read_places
from gsp.io._source import FilePath as FilePath
from gsp.io._source import blaming as blaming
from gsp.io._source import packed as packed
from gsp.io._spelling import Matcher as Matcher
from gsp.io._spelling import clean as clean
from gsp.io._table import Dialect as Dialect
from gsp.io._table import Row as Row
from gsp.io._table import Table as Table
from gsp.io._write_table import rewritten as rewritten
from gsp.io._write_table import write_table as write_table

__all__ = ["read_graph", "read_labels", "read_mesh", "read_signal", "write_graph"]
_publish(__name__)
