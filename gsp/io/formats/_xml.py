"""GraphML and GEXF, in any version and namespace."""

import io
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, fromstring

from gsp.graphs import Graph
from gsp.io._ids import as_integer
from gsp.io.formats._contents import Contents, Request, parsing
from gsp.io.formats._network import Network, each_edge, places

_NUMBER_TYPES = {"byte", "short", "int", "integer", "long", "float", "double", "bigdecimal"}


def read_graphml(text: str, request: Request) -> Contents:
    """Read the graph together with those that are nested in it."""
    root, top = _single_graph(text, "graphml")
    if top.find(".//hyperedge") is not None:
        raise ValueError("The graph has hyperedges. Replace each by edges between two nodes.")
    if top.find(".//locator") is not None:
        raise ValueError("Part of the graph is in another file, named by <locator>. Join them.")
    network = Network()
    names: dict[str, str] = {}
    for key in root.iterfind("key"):
        name = key.get("attr.name") or _required(key, "id")
        names[_required(key, "id")] = name
        default = key.findtext("default")
        domain = key.get("for", "all")
        if domain in ("node", "all") and default is not None:
            network.node_defaults[name] = default
        if domain in ("edge", "all") and default is not None:
            network.edge_defaults[name] = default
        if domain in ("edge", "all") and key.get("attr.type") in _NUMBER_TYPES:
            network.numeric.add(name)

    for node in top.iter("node"):
        network.add_node(_required(node, "id"), _graphml_data(node, names))
    for graph in top.iter("graph"):
        default = "true" if graph.get("edgedefault") == "directed" else "false"
        for edge in graph.iterfind("edge"):
            directed = edge.get("directed", default) in ("true", "1")
            network.add_edge(*_ends(edge), directed, _graphml_data(edge, names))
    from_cytoscape = "name" in names or not {"SUID", "shared name"}.isdisjoint(names.values())
    network.counted = from_cytoscape and None not in map(as_integer, network.nodes)
    return network.contents(request)


def _graphml_data(element: Element, names: dict[str, str]) -> Iterator[tuple[str, str]]:
    for data in element.iterfind("data"):
        key = _required(data, "key")
        if len(data) == 0:
            yield names.get(key, key), data.text or ""
        # yEd keeps places and labels in a drawing.
        for place in data.findall(".//Geometry")[:1]:
            yield from ((axis, place.get(axis, "")) for axis in "xy")
        for label in [*data.iter("NodeLabel"), *data.iter("EdgeLabel")][:1]:
            yield "label", label.text or ""


def read_gexf(text: str, request: Request) -> Contents:
    """Read every node and edge that exists at some time."""
    _, graph = _single_graph(text, "gexf")
    network = Network()
    titles: dict[str, dict[str, str]] = {"node": {}, "edge": {}}
    for kind, defaults in [("node", network.node_defaults), ("edge", network.edge_defaults)]:
        for attribute in graph.iterfind(f"attributes[@class='{kind}']/attribute"):
            key = _required(attribute, "id")
            title = key if key == "weight" else attribute.get("title", key)  # that id is reserved
            titles[kind][key] = title
            default = attribute.findtext("default")
            if default is not None:
                defaults[title] = default
            if kind == "edge" and attribute.get("type") in _NUMBER_TYPES:
                network.numeric.add(title)

    for node in graph.iter("node"):
        network.add_node(_required(node, "id"), _gexf_values(node, titles["node"]))
    for edge in graph.iter("edge"):
        directed = edge.get("type", graph.get("defaultedgetype")) == "directed"
        network.add_edge(*_ends(edge), directed, _gexf_values(edge, titles["edge"]))
    return network.contents(request)


def _gexf_values(element: Element, titles: dict[str, str]) -> Iterator[tuple[str, str]]:
    for value in element.iterfind("attvalues/attvalue"):
        key = value.get("for", value.get("id", ""))  # version 1.0 says id
        yield titles.get(key, key), value.get("value", "")
    yield from ((name, text) for name, text in element.items() if name in ("label", "weight"))
    for place in element.iterfind("position"):
        yield from ((axis, place.get(axis, "0")) for axis in "xyz")


def _single_graph(text: str, format: str) -> tuple[Element, Element]:
    """The root and its graph, with the namespaces taken off all tags."""
    with parsing(format):
        root = fromstring(text[max(text.find("<"), 0) :])
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    graphs = root.findall("graph")
    if root.tag != format or not graphs:
        raise ValueError(f"This is not a valid {format} file: it has no <graph> in <{format}>.")
    if len(graphs) > 1:
        raise ValueError(f"The file holds {len(graphs)} graphs. Save each in a file of its own.")
    return root, graphs[0]


def _required(element: Element, name: str) -> str:
    value = element.get(name)
    if value is None:
        raise ValueError(f"The <{element.tag}> with the attributes {element.attrib} has no {name}.")
    return value


def _ends(edge: Element) -> tuple[str, str]:
    return _required(edge, "source"), _required(edge, "target")


def _as_networkx(graph: Graph) -> Any:
    import networkx as nx

    names = [str(node) for node in graph.nodes]
    g = nx.Graph()
    g.add_nodes_from(zip(names, places(graph), strict=True))
    g.add_weighted_edges_from((names[i], names[j], weight) for i, j, weight in each_edge(graph))
    return g


def write_graphml(graph: Graph) -> bytes:
    """Coords are the attributes x, y and z, as Gephi has them."""
    import networkx as nx

    file = io.BytesIO()
    nx.write_graphml_xml(_as_networkx(graph), file, named_key_ids=True)
    return file.getvalue()


def write_gexf(graph: Graph) -> bytes:
    """Coords are the positions of the drawing."""
    import networkx as nx

    g = _as_networkx(graph)
    for _, attributes in g.nodes(data=True):
        if attributes:
            attributes["viz"] = {"position": {axis: attributes.pop(axis, 0.0) for axis in "xyz"}}
    file = io.BytesIO()
    nx.write_gexf(g, file)
    return file.getvalue()
