"""Molecules from SMILES, through RDKit."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp

from gsp._util.errors import OptionError
from gsp._util.extras import require
from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.datasets._collections import GraphDataset
from gsp.datasets._download import data_folder, fetch
from gsp.graphs import Graph, unchecked_graph
from gsp.io import Dialect, FilePath, Row, Table, blaming, read_table

# Stored models depend on these numberings, so they can only grow at the end.
_BONDS = ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC")
_ELEMENTS = range(119)
_HYDROGENS = range(9)
_CHARGES = range(-8, 9)


def load_qm8(*, hydrogens: bool = False) -> GraphDataset:
    """Load QM8: 21,786 small molecules and their electronic spectra (Ramakrishnan et al. 2015).

    The 16 targets are two excitation energies, in hartree, and two oscillator strengths, by four
    methods. In this, MoleculeNet's file, the two PBE0 methods repeat the same four columns.

    Parameters
    ----------
    hydrogens : bool
        As for `read_smiles`.

    Returns
    -------
    GraphDataset

    Examples
    --------
    >>> gsp.datasets.load_qm8()  # doctest: +SKIP
    GraphDataset(21,786 graphs, 16 targets)
    """
    fetch("qm8", "qm8.csv.gz")
    return read_smiles(data_folder() / "qm8" / "qm8.csv.gz", hydrogens=hydrogens)


def read_smiles(
    path: FilePath,
    *,
    smiles: str | int | None = None,
    targets: Iterable[str | int] | None = None,
    hydrogens: bool = False,
    encoding: str = "utf-8",
    **dialect: Any,
) -> GraphDataset:
    r"""Read molecules and their targets from a table with a header. Needs RDKit.

    Each atom has three types: its element, its number of implicit hydrogens and its charge. Each
    bond is single, double, triple or aromatic. The numbering is the same for every file, so a
    model trained on one can predict another.

    Parameters
    ----------
    path : str or path
        Delimited text, which may be compressed.
    smiles : str or int, optional
        The column of SMILES, by name or position. By default the one with "smiles" in its name.
    targets : list of str or int, optional
        The columns to predict. By default all the others, but for one named "id" or "name".
        Blanks become NaN.
    hydrogens : bool
        Make hydrogens nodes too. That adds no information, and doubles the work on QM8.
    encoding, **dialect
        ``sep``, ``decimal``, ``skiprows`` and ``skipfooter``, as for `gsp.read_graph`.

    Returns
    -------
    GraphDataset

    Examples
    --------
    >>> path = getfixture("tmp_path") / "boiling.csv"
    >>> _ = path.write_text("smiles,celsius\nCCO,78.4\nc1ccccc1,80.1\n")
    >>> gsp.datasets.read_smiles(path).graphs
    (Graph(3 nodes, 2 edges), Graph(6 nodes, 6 edges))
    """
    chem, base = (require(f"rdkit.{name}", "experiments") for name in ("Chem", "rdBase"))
    with blaming(path), base.BlockLogs():
        table = read_table(path, Dialect(encoding=encoding, **dialect), _names_smiles)
        table = table.under_header()
        column, others = _columns(table, smiles, targets)
        advice = "Correct it, or pass `targets=` to choose the columns."
        values = table.numbers(others, advice).values
        molecules = []
        for row, cell in enumerate(progress(table.texts(column).tolist(), "Molecules")):
            try:
                molecules.append(_molecule(chem, cell, hydrogens))
            except ValueError as error:
                where = f"{table.place(row, column)} (row {row + 1} of the data)"
                raise ValueError(f"{where} holds {cell!r}, {error}.") from None
    graphs, atoms, bonds = zip(*molecules, strict=True)
    return GraphDataset(
        graphs,
        atoms,
        values,
        edge_types=bonds,
        target_names=tuple(table.names[k] for k in others),
        n_node_types=len(_ELEMENTS) + len(_HYDROGENS) + len(_CHARGES),
        n_edge_types=len(_BONDS),
    )


def _names_smiles(names: Row) -> bool:
    return bool(_smiles_columns(names))


def _smiles_columns(names: Row) -> list[int]:
    return [k for k, name in enumerate(names) if "smiles" in name.casefold()]


def _columns(
    table: Table, smiles: str | int | None, targets: Iterable[str | int] | None
) -> tuple[int, list[int]]:
    found = _smiles_columns(table.names) if smiles is None else [table.column("smiles", smiles)]
    if len(found) != 1:
        cause = f"Cannot tell which column holds SMILES: {table.describe()}."
        raise OptionError(cause, "Pass `smiles=`.")
    if targets is not None:
        chosen = [targets] if isinstance(targets, str) else targets
        return found[0], [table.column("targets", target) for target in chosen]
    names = [name.casefold().rpartition("_")[2] for name in table.names]
    return found[0], [
        k for k, name in enumerate(names) if k != found[0] and name not in ("", "id", "name")
    ]


def _molecule(chem: Any, smiles: str, hydrogens: bool) -> tuple[Graph, Array, Array]:
    """The graph, the (atoms, 3) types, and the bond type of each stored entry."""
    molecule = chem.MolFromSmiles(smiles) if smiles else None
    if molecule is None:
        raise ValueError("which is not a valid SMILES")
    molecule = chem.AddHs(molecule) if hydrogens else molecule
    n = molecule.GetNumAtoms()
    atoms = []
    for atom in map(molecule.GetAtomWithIdx, range(n)):
        count = atom.GetTotalNumHs()
        charge = atom.GetFormalCharge()
        if count not in _HYDROGENS or charge not in _CHARGES:
            raise ValueError("which has an atom with more than 8 hydrogens or charges")
        atoms.append((atom.GetAtomicNum(), count, _CHARGES.index(charge)))
    arcs = []
    for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
        kind = bond.GetBondType().name
        if kind not in _BONDS:
            raise ValueError(f"whose {kind.lower()} bond is not single, double, triple or aromatic")
        i, j = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()
        arcs += [(i, j, _BONDS.index(kind)), (j, i, _BONDS.index(kind))]
    rows, columns, bonds = np.array(sorted(arcs), np.int32).reshape(-1, 3).T
    parts = np.ones(len(arcs)), columns.copy(), rows.searchsorted(np.arange(n + 1))
    graph = unchecked_graph(sp.csr_array(parts, shape=(n, n)))
    return graph, np.cumsum([0, len(_ELEMENTS), len(_HYDROGENS)]) + atoms, bonds
