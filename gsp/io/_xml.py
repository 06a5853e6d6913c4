"""GraphML and GEXF, in any version, namespace and encoding."""

from collections import deque
from collections.abc import Iterator
from functools import cache
from typing import Any
from xml.etree.ElementTree import Element, XMLPullParser

from gsp.graphs import Graph
from gsp.io._contents import Contents, Network, Request, each_edge, places
from gsp.io._source import decode, parsing
from gsp.io._spelling import as_integer

_NUMBER_TYPES = {"byte", "short", "int", "integer", "long", "float", "double", "bigdecimal"}
_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\t": "&#9;", "\n": "&#10;"}
)
_PIECE = 2**14  # the bytes that are parsed at a time
_DECLARATION = '<?xml version="1.0" encoding="utf-8"?>'


def read_xml(data: bytes, request: Request) -> Contents:
    """Read GraphML or GEXF, whichever the root element names."""
    encoding = request.dialect.encoding  # given bytes, the parser finds it in the file
    steps = _growing_tree((data if encoding == "utf-8" else decode(data, encoding)).lstrip())
    root = next((root for root in steps if root.find("graph") is not None), Element(""))
    if root.tag not in ("graphml", "gexf"):
        raise ValueError("This XML has no <graph> in <graphml> or <gexf>, so it cannot be read.")
    graph, keys = root.findall("graph")[0], root.findall("key")
    if root.tag == "graphml":
        network = _graphml(keys, _members(graph, _finished_children(graph, steps)))
    else:
        deque(steps, maxlen=0)
        network = _gexf(graph)
    if (n_graphs := len(root.findall("graph"))) > 1:
        raise ValueError(f"The file holds {n_graphs} graphs. Save each in a file of its own.")
    if root.findall("key") != keys:
        raise ValueError("A <key> comes after the graph that uses it. Move it above the graph.")
    return network.contents(request)


def _growing_tree(data: bytes | str) -> Iterator[Element]:
    """Parse a piece at a time, and yield the root after each. Tags lose their namespaces."""
    parser: Any = XMLPullParser(["start"])
    local_name = cache(lambda tag: tag.rpartition("}")[2])
    root = None
    for start in range(0, len(data), _PIECE):
        with parsing("XML"):
            parser.feed(data[start : start + _PIECE])
            if start + _PIECE >= len(data):
                parser.close()
            for _, element in parser.read_events():
                element.tag = local_name(element.tag)
                root = element if root is None else root
        if root is not None:
            yield root


def _finished_children(parent: Element, steps: Iterator[Element]) -> Iterator[Element]:
    """Take each child out of the tree once it is complete, which halves the time and the memory."""
    for _ in steps:
        yield from parent[:-1]
        del parent[:-1]
    yield from parent


def _declared(network: Network, keys: list[tuple[str, Element]]) -> dict[str, dict[str, str]]:
    """Take the defaults and types of attributes. Return their names by id, for nodes and edges."""
    names: dict[str, dict[str, str]] = {"node": {}, "edge": {}}  # one id may serve both
    for owner, key in keys:
        key_id = _required(key, "id")
        title = None if key_id == "weight" else key.get("title")  # GEXF reserves that id
        name = key.get("attr.name") or title or key_id
        for kind, defaults in [("node", network.node_defaults), ("edge", network.edge_defaults)]:
            if owner not in (kind, "all"):
                names[kind].setdefault(key_id, name)
                continue
            names[kind][key_id] = name
            if (default := key.findtext("default")) is not None:
                defaults[name] = default
            if kind == "edge" and key.get("attr.type", key.get("type")) in _NUMBER_TYPES:
                network.numeric.add(name)
    return names


def _graphml(keys: list[Element], members: Iterator[tuple[Element, bool]]) -> Network:
    """The graph, together with those that are nested in it."""
    network = Network()
    names = _declared(network, [(key.get("for", "all"), key) for key in keys])
    for element, is_directed in members:
        if element.tag == "edge":
            directed = element.get("directed")
            is_arc = is_directed if directed is None else directed in ("true", "1")
            ends = _required(element, "source"), _required(element, "target")
            network.add_edge(*ends, is_arc, _graphml_data(element, names["edge"]))
        elif element.tag == "locator" or element.find("locator") is not None:
            raise ValueError("Part of the graph is in another file, named by <locator>. Join them.")
        elif element.tag == "node":
            network.add_node(_required(element, "id"), _graphml_data(element, names["node"]))
        elif element.tag == "hyperedge":
            raise ValueError("The graph has hyperedges. Replace each by edges between two nodes.")
    of_nodes = names["node"]
    from_cytoscape = "name" in of_nodes or not {"SUID", "shared name"}.isdisjoint(of_nodes.values())
    network.has_serial_ids = from_cytoscape and None not in map(as_integer, network.nodes)
    return network


def _members(top: Element, children: Iterator[Element]) -> Iterator[tuple[Element, bool]]:
    """The elements of all graphs in the file's order, each with whether its graph is directed."""
    stack = [(children, top.get("edgedefault") == "directed")]
    while stack:
        elements, is_directed = stack.pop()
        for element in elements:
            yield element, is_directed
            if nested := element.findall("graph"):
                stack.append((elements, is_directed))  # to be resumed after them
                stack += [(iter(g), g.get("edgedefault") == "directed") for g in reversed(nested)]
                break


def _graphml_data(element: Element, names: dict[str, str]) -> list[tuple[str, str]]:
    attributes = []
    for data in element.findall("data"):
        key = _required(data, "key")
        if len(data) == 0:
            attributes.append((names.get(key, key), data.text or ""))
            continue
        # yEd stores positions and labels in nested elements.
        for place in data.findall(".//Geometry")[:1]:
            attributes += [(axis, place.get(axis, "")) for axis in "xy"]
        for label in [*data.iter("NodeLabel"), *data.iter("EdgeLabel")][:1]:
            attributes.append(("label", label.text or ""))
    return attributes


def _gexf(graph: Element) -> Network:
    """Every node and edge that exists at some time."""
    network = Network()
    lists = graph.findall("attributes")
    titles = _declared(network, [(own.get("class", ""), key) for own in lists for key in own])
    for node in graph.iter("node"):
        network.add_node(_required(node, "id"), _gexf_values(node, titles["node"]))
    for edge in graph.iter("edge"):
        directed = edge.get("type", graph.get("defaultedgetype")) == "directed"
        ends = _required(edge, "source"), _required(edge, "target")
        network.add_edge(*ends, directed, _gexf_values(edge, titles["edge"]))
    return network


def _gexf_values(element: Element, titles: dict[str, str]) -> Iterator[tuple[str, str]]:
    for values in element.findall("attvalues"):
        for value in values.findall("attvalue"):
            key = value.get("for", value.get("id", ""))  # version 1.0 says id
            yield titles.get(key, key), value.get("value", "")
    yield from ((name, text) for name, text in element.items() if name in ("label", "weight"))
    for place in element.findall("position"):
        yield from ((axis, place.get(axis, "0")) for axis in "xyz")


def _required(element: Element, name: str) -> str:
    value = element.get(name)
    if value is None:
        raise ValueError(f"The <{element.tag}> with the attributes {element.attrib} has no {name}.")
    return value


def write_graphml(graph: Graph) -> bytes:
    """The coords become the attributes x, y and z, as Gephi expects."""
    ids = [str(node).translate(_ESCAPES) for node in graph.nodes]
    coords = places(graph)
    lines = [_DECLARATION, '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">']
    keys = dict.fromkeys(coords[0] if coords else "", "node") | {"weight": "edge"}
    for name, kind in keys.items():
        lines.append(f'<key id="{name}" for="{kind}" attr.name="{name}" attr.type="double"/>')
    lines.append('<graph edgedefault="undirected">')
    for node, place in zip(ids, coords, strict=True):
        data = "".join(f'<data key="{axis}">{value!r}</data>' for axis, value in place.items())
        lines.append(f'<node id="{node}">{data}</node>')
    lines += [
        f'<edge source="{ids[i]}" target="{ids[j]}"><data key="weight">{weight!r}</data></edge>'
        for i, j, weight in each_edge(graph)
    ]
    return "\n".join([*lines, "</graph>", "</graphml>\n"]).encode()


def write_gexf(graph: Graph) -> bytes:
    """The coords become the positions of the drawing."""
    ids = [str(node).translate(_ESCAPES) for node in graph.nodes]
    space = "http://www.gexf.net/1.2draft"
    lines = [_DECLARATION, f'<gexf xmlns="{space}" xmlns:viz="{space}/viz" version="1.2">']
    lines += ['<graph defaultedgetype="undirected" mode="static">', "<nodes>"]
    for node, place in zip(ids, places(graph), strict=True):
        axes = " ".join(f'{axis}="{place.get(axis, 0.0)!r}"' for axis in "xyz")
        position = f"<viz:position {axes}/>" if place else ""
        lines.append(f'<node id="{node}" label="{node}">{position}</node>')
    lines += ["</nodes>", "<edges>"]
    lines += [
        f'<edge id="{k}" source="{ids[i]}" target="{ids[j]}" weight="{weight!r}"/>'
        for k, (i, j, weight) in enumerate(each_edge(graph))
    ]
    return "\n".join([*lines, "</edges>", "</graph>", "</gexf>\n"]).encode()
