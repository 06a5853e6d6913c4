"""GraphML and GEXF, in any version, namespace and encoding."""

import io
from collections.abc import Iterator
from functools import cache
from xml.etree.ElementTree import Element, iterparse

from gsp.graphs import Graph
from gsp.io._contents import Contents, Network, Request, each_edge, places
from gsp.io._source import decode, parsing
from gsp.io._spelling import as_integer

_NUMBER_TYPES = {"byte", "short", "int", "integer", "long", "float", "double", "bigdecimal"}
_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\t": "&#9;", "\n": "&#10;"}
)
_CONTAINERS = {"graph", "nodes", "edges"}
_DECLARATION = '<?xml version="1.0" encoding="utf-8"?>'


def read_xml(data: bytes, request: Request) -> Contents:
    """Read GraphML or GEXF, with all nested graphs and all that exists at some time."""
    network = Network()
    names: dict[str, dict[str, str]] = {"node": {}, "edge": {}}  # one key id may serve both
    n_graphs = 0
    for element, parents in _elements(data, request.dialect.encoding, network):
        tag, parent = element.tag, parents[-1]
        is_gexf = parents[0].tag == "gexf"
        if tag in names and parent.tag in _CONTAINERS:
            attributes = (_gexf_values if is_gexf else _graphml_data)(element, names[tag])
            if tag == "node":
                network.add_node(_required(element, "id"), attributes)
            else:
                ends = _required(element, "source"), _required(element, "target")
                network.add_edge(*ends, _is_directed(element, parents), attributes)
            del parent[:]  # a tree of the whole file would double the time and the memory
        elif (parent.tag, tag) in [("graphml", "key"), ("attributes", "attribute")]:
            _declare(element, parent.get("class") or element.get("for", "all"), network, names)
        elif tag == "graph" and parent.tag in ("graphml", "gexf"):
            n_graphs += 1
        elif tag == "locator":
            raise ValueError("Part of the graph is in another file, named by <locator>. Join them.")
        elif tag == "hyperedge":
            raise ValueError("The graph has hyperedges. Replace each by edges between two nodes.")
    if not n_graphs:
        raise ValueError("This XML has no <graph> in <graphml> or <gexf>, so it cannot be read.")
    if n_graphs > 1:
        raise ValueError(f"The file holds {n_graphs} graphs. Save each in a file of its own.")
    of_nodes = names["node"]
    from_cytoscape = "name" in of_nodes or not {"SUID", "shared name"}.isdisjoint(of_nodes.values())
    are_numbered = None not in map(as_integer, network.nodes)
    network.has_serial_ids = from_cytoscape and are_numbered and not is_gexf
    return network.contents(request)


def _elements(
    data: bytes, encoding: str, network: Network
) -> Iterator[tuple[Element, list[Element]]]:
    """Each element under the root once it is complete, and those around it, without namespaces."""
    # Given bytes, the parser finds the encoding in the file.
    file = io.BytesIO(data.lstrip()) if encoding == "utf-8" else io.StringIO(decode(data, encoding))
    local_name = cache(lambda tag: tag.rpartition("}")[2])
    parents: list[Element] = []
    with parsing("XML"):
        for event, element in iterparse(file, ["start", "end"]):
            if event == "start":
                element.tag = local_name(element.tag)
                if element.tag in _CONTAINERS and parents and parents[-1].tag == "node":
                    network.add_node(_required(parents[-1], "id"))  # before those nested in it
                parents.append(element)
            elif len(parents) > 1:
                yield parents.pop(), parents


def _declare(key: Element, owner: str, network: Network, names: dict[str, dict[str, str]]) -> None:
    """Take the name, the default and the type of an attribute of nodes, of edges or of all."""
    key_id = _required(key, "id")
    title = None if key_id == "weight" else key.get("title")  # GEXF reserves that id
    name = key.get("attr.name") or title or key_id
    for kind, members, defaults in [
        ("node", network.nodes, network.node_defaults),
        ("edge", network.ends, network.edge_defaults),
    ]:
        names[kind].setdefault(key_id, name)
        if owner not in (kind, "all"):
            continue
        if members:
            raise ValueError(f"The <{key.tag}> {name!r} comes after the {kind}s. Move it up.")
        names[kind][key_id] = name
        if (default := key.findtext("default")) is not None:
            defaults[name] = default
        if kind == "edge" and key.get("attr.type", key.get("type")) in _NUMBER_TYPES:
            network.numeric.add(name)


def _is_directed(edge: Element, parents: list[Element]) -> bool:
    if parents[0].tag == "gexf":
        return edge.get("type", parents[1].get("defaultedgetype")) == "directed"
    return edge.get("directed", parents[-1].get("edgedefault")) in ("true", "1", "directed")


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
