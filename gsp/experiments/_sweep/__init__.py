"""Many runs, on one machine or a cluster, each stored as soon as it ends."""

from gsp.experiments._sweep._store import Run, Store
from gsp.experiments._sweep._sweep import FailedRun, Sweep

__all__ = ["FailedRun", "Run", "Store", "Sweep"]
