"""Users' models, in a module that worker processes can import."""

import os
import time
from pathlib import Path

from torch import nn

from gsp.torch import PGNN


class Linear(nn.Module):
    def __init__(self, in_channels, hidden, out_channels, *, dropout, gain=1.0):
        super().__init__()
        self.layer, self.gain = nn.Linear(in_channels, out_channels), gain

    def forward(self, x, graph):
        return self.gain * self.layer(x)


def raising(*sizes, **settings):
    raise RuntimeError("no such\nlayer")


def dying(*sizes, dropout, spared):
    """It kills any process but one."""
    if os.getpid() != spared:
        os._exit(1)
    return Linear(*sizes, dropout=dropout)


def stalling(*sizes, dropout, folder, turn=3):
    """The worker whose turn it is says who it is and hangs, while the file `armed` exists."""
    armed = Path(folder, "armed")
    if armed.exists() and armed.read_text() != str(os.getpid()):
        with Path(folder, "builds").open("a") as log:
            log.write("x")
            is_due = log.tell() >= turn
        if is_due and _claim(Path(folder, "stalled")):
            time.sleep(600)
    return PGNN(*sizes, p=1.5, mu=0.1, steps=2, dropout=dropout)


def _claim(link):
    try:
        link.symlink_to(str(os.getpid()))
    except FileExistsError:
        return False
    return True
