"""An experiment's results: as frames for pandas, as sheets for people, and as a figure."""

from gsp.experiments._report._frames import Cells
from gsp.experiments._report._reproduction import (
    Reproduction,
    files_of,
    report_runs,
    report_statistics,
)

__all__ = ["Cells", "Reproduction", "files_of", "report_runs", "report_statistics"]
