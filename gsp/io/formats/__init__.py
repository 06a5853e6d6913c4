"""The formats of graph files."""

from gsp.io.formats._arrays import read_arrays as read_arrays
from gsp.io.formats._catalogue import FORMATS as FORMATS
from gsp.io.formats._catalogue import WRITABLE as WRITABLE
from gsp.io.formats._catalogue import parse as parse
from gsp.io.formats._catalogue import writer as writer
from gsp.io.formats._contents import Contents as Contents
from gsp.io.formats._contents import Request as Request
from gsp.io.formats._contents import Weight as Weight
