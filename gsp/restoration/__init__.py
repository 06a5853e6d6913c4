"""Sensor tables: filling their gaps, finding their faults, and choosing where to measure."""

from gsp._util.pickles import publish as _publish
from gsp.restoration._couplings import Settings as Settings
from gsp.restoration._estimation import Estimate as Estimate
from gsp.restoration._layout import Finder as Finder
from gsp.restoration._network import Network as Network
from gsp.restoration._places import as_graph as as_graph
from gsp.restoration._places import coordinate_columns as coordinate_columns
from gsp.restoration._places import labels_in as labels_in
from gsp.restoration._posterior import Posterior as Posterior
from gsp.restoration._record import Record as Record
from gsp.restoration._record import added_rows as added_rows
from gsp.restoration._record import read_record as read_record
from gsp.restoration._record import record_of as record_of
from gsp.restoration._restore import Restoration, restore
from gsp.restoration._restore import restore_record as restore_record
from gsp.restoration._selection import select_nodes
from gsp.restoration._sensor_model import SensorModel as SensorModel
from gsp.restoration._stamps import TableOptions as TableOptions
from gsp.restoration._stamps import are_dates as are_dates
from gsp.restoration._validation import held_out as held_out

__all__ = ["Restoration", "restore", "select_nodes"]
_publish(__name__, ["SensorModel"])
