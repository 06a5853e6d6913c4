"""Lines of a node and its neighbours: NetworkX's lists, Cytoscape's SIF and igraph's LGL."""

import ast
import re
from collections.abc import Iterator

from gsp._util.errors import OptionError
from gsp.io._contents import Contents, Network, Request
from gsp.io._read_table import blank_lines
from gsp.io._source import check_size

NETWORKX_EDGE = re.compile(
    r"""\A\s*+(?=.*\}[ \t]*+$)            # the first line ends in a dict,
    (?: .*[^,;|\s][ \t]                   # after a blank
      | [^\n,;|]++([,;|])[^\n,;|]++\1     # or as the third cell
    )\{['"}]""",
    re.MULTILINE | re.VERBOSE,
)
NETWORKX_BANNER = re.compile(r"\A#.*\n# GMT \w{3} \w{3} ")  # above its adjacency lists
_DICT = re.compile(r"""([ \t,;|])(\{(?:\}$|['"].*))""")
_OBJECT = re.compile(r"(?<=: )<[^<>]*>")  # a repr such as <Colour.RED: 1>, which is not Python
_GROWTH = 70  # the peak memory over the size of the text, where one word makes an edge
_ID = re.compile(r"\([^()]*\)(?!\S)|\S+")  # the nodes of NetworkX's grids are tuples, with blanks


def read_networkx(text: str, request: Request) -> Contents:
    """Read lines such as ``a b {'weight': 2}``."""
    text = blank_lines(text, request.dialect.skiprows or 0)
    network = Network(pairs=True)
    for number, line in _lines(text):
        ends, attributes = _split_dict(line, number, network)
        if line.startswith("#") and (len(ends) != 2 or not line.endswith("}")):
            continue
        if len(ends) != 2:
            raise OptionError(
                f"Line {number} must be two ids and a dict, but reads {line[:80]!r}. If ids hold "
                "blanks, write the file with tabs between its cells, or as GraphML.",
                "For a table, pass `format='edges'`.",
            )
        network.add_edge(ends[0], ends[1], False, attributes)
    return network.contents(request).with_sorted_ids()


def read_adjlist(text: str, request: Request) -> Contents:
    """Read a node and its neighbours on one line, or a node, its degree and a line for each."""
    check_size(len(text), _GROWTH)
    lines = [(number, line) for number, line in _lines(text) if not line.startswith("#")]
    has_banner = NETWORKX_BANNER.match(text)
    # A file of several lines for each node shows itself by its dicts, unless it has no edges.
    degrees_are_zero = all(line.endswith(" 0") for _, line in lines)
    star_with_loop = len(lines) > 1 and lines[-1][1] == "0 0"
    edgeless = has_banner and degrees_are_zero and not star_with_loop
    if edgeless or any(_DICT.search(line) for _, line in lines):
        return _multiline_adjlist(lines).contents(request)

    network = Network(pairs=True)
    rows = [(number, _ID.findall(line)) for number, line in lines]
    for _, row in rows:
        network.add_node(row[0])
    for number, (node, *neighbours) in rows:
        for neighbour in neighbours:
            if has_banner and neighbour not in network.nodes:  # NetworkX gives each node a line
                raise ValueError(
                    f"Line {number} names {neighbour!r}, which has no line of its own. If ids hold "
                    "blanks, this format cannot tell them apart: write the graph as GraphML."
                )
            network.add_edge(node, neighbour, False)
    return network.contents(request)


def _multiline_adjlist(lines: list[tuple[int, str]]) -> Network:
    network = Network(pairs=True)
    node = ""
    missing = 0
    for number, line in lines:
        if missing:
            ends, attributes = _split_dict(line, number, network)
            network.add_edge(node, " ".join(ends), False, attributes)
            missing -= 1
            continue
        node, _, degree = line.rpartition(" ")
        if not (node and degree.isdecimal()):
            raise ValueError(f"Line {number} must be a node and its degree, but is {line[:80]!r}.")
        network.add_node(node)
        missing = int(degree)
    if missing:
        raise ValueError(f"The file ends before the last {missing} neighbours of {node!r}.")
    return network


def read_sif(text: str, request: Request) -> Contents:
    """Read a node, a kind of interaction and its partners. With tabs, ids may hold blanks."""
    check_size(len(text), _GROWTH)
    network = Network(pairs=True)
    sep = "\t" if "\t" in text else None
    for number, line in _lines(text):
        node, *rest = filter(None, map(str.strip, line.split(sep)))
        if len(rest) == 1:
            raise OptionError(
                f"Line {number} has two cells, but SIF has a node, an interaction and partners.",
                "For pairs of nodes, pass `format='edges'`.",
            )
        network.add_node(node)
        for partner in rest[1:]:
            network.add_node(partner)
            network.add_edge(node, partner, False)
    return network.contents(request).with_sorted_ids()


def read_lgl(text: str, request: Request) -> Contents:
    """Read ``# node``, and under it each neighbour with perhaps a weight."""
    network = Network(pairs=True)
    node = None
    for number, line in _lines(text):
        first, *rest = line.split()
        if first == "#" and len(rest) == 1:
            node = rest[0]
            network.add_node(node)
        elif node is not None and first != "#" and len(rest) <= 1:
            network.add_node(first)
            network.add_edge(node, first, False, [("weight", weight) for weight in rest])
        else:
            raise ValueError(
                f"Line {number} must be '# node', or a neighbour and its weight under such a "
                f"line, but reads {line[:80]!r}."
            )
    return network.contents(request).with_sorted_ids()


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, with its number."""
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line:
            yield number, line


def _split_dict(
    line: str, number: int, network: Network
) -> tuple[list[str], list[tuple[str, str]]]:
    """The ids on a line, and the attributes in the dict that ends it. Nothing in it is run."""
    found = _DICT.search(line) if line.endswith("}") else None
    if not found:
        return _ID.findall(line), []
    ids = line[: found.start()]
    sep = found[1]
    try:
        tree = ast.parse(_OBJECT.sub("...", found[2]), mode="eval").body
        if not isinstance(tree, ast.Dict):
            raise SyntaxError("it is no dict")
        pairs = zip(tree.keys, map(_literal, tree.values), strict=True)
        values = {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # the last two: deep nesting
        raise ValueError(
            f"Line {number} must end in a Python dict, but has {found[2][:80]!r}."
        ) from None
    network.numeric.update(name for name, value in values.items() if type(value) in (int, float))
    attributes = [(name, str(value)) for name, value in values.items()]
    return _ID.findall(ids) if sep == " " else ids.split(sep), attributes


def _literal(tree: ast.expr) -> object:
    """The value of a constant, even inside ``np.float64()``, and the text of anything else."""
    if (
        isinstance(tree, ast.Call)
        and tree.args
        and re.fullmatch(r"np\.\w+\d", ast.unparse(tree.func))
    ):
        tree = tree.args[0]
    try:
        return ast.literal_eval(tree)
    except (ValueError, TypeError):
        return ast.unparse(tree)
