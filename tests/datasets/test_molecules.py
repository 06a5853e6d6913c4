import numpy as np
import pandas as pd
import pytest
from rdkit import Chem

from gsp.datasets import load_qm8, read_smiles, split
from tests.support import assert_close, data_path

CLEAN = "smiles,energy,mass\nC#CC=O,1.5,54\nc1ccccc1,,78\n[NH4+],-2.25,18\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "molecules.csv").write_bytes(text.encode())
        return read_smiles(tmp_path / "molecules.csv", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace("smiles", "Canonical_SMILES"),
        "My molecules\n\n" + CLEAN,
        "".join(
            f"{name},{line}\n"
            for name, line in zip(["mol_id", 1, 2, 3], CLEAN.split(), strict=True)
        ),
    ],
)
def test_a_table_as_people_save_it(read, text):
    data = read(text)
    assert data.target_names == ("energy", "mass")
    np.testing.assert_array_equal(data.targets, [[1.5, 54], [np.nan, 78], [-2.25, 18]])
    assert [graph.n_nodes for graph in data.graphs] == [4, 6, 1]


@pytest.mark.parametrize("hydrogens", [False, True])
def test_bonds_agree_with_rdkits_matrix(read, hydrogens):
    data = read(CLEAN, hydrogens=hydrogens)
    for smiles, graph, types in zip(
        ["C#CC=O", "c1ccccc1", "[NH4+]"], data.graphs, data.edge_types, strict=True
    ):
        molecule, orders = Chem.MolFromSmiles(smiles), graph.adjacency.copy()
        orders.data = np.array([1, 2, 3, 1.5])[types]
        expected = Chem.GetAdjacencyMatrix(
            Chem.AddHs(molecule) if hydrogens else molecule, useBO=True
        )
        assert_close(orders.toarray(), expected)


def test_the_numbering_of_atoms_is_fixed(read):
    """Stored models depend on it."""
    data = read(CLEAN, targets=["MASS"])
    assert data.features[2].tolist() == [[7, 119 + 4, 128 + 8 + 1]]
    assert (data.n_node_types, data.n_edge_types, data.n_targets) == (145, 4, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "\nC1CC,1,2\n", r"Line 6.*row 4.*'C1CC', which is not a valid SMILES"),
        (CLEAN + ",1,2\n", "Line 5.*not a valid SMILES"),
        (CLEAN + "N->[Pt],1,2\n", "dative bond"),
        (CLEAN + "C,high,2\n", "Line 5.*'high'.*targets="),
        (CLEAN.replace("smiles", "structure"), "Pass smiles="),
    ],
)
def test_a_bad_row_is_reported(read, text, message, capfd):
    with pytest.raises(ValueError, match=message):
        read(text)
    assert not capfd.readouterr().err


@pytest.mark.slow
def test_qm8():
    data_path("qm8")
    data = load_qm8()
    assert data.targets.shape == (21786, 16)
    assert {graph.n_nodes for graph in data.graphs} == set(range(1, 9))
    assert_close(data.targets[:, 4:8], data.targets[:, 8:12], 0)
    table = pd.read_csv(data_path("qm8/qm8.csv.gz"))
    molecules = np.array([Chem.CanonSmiles(smiles) for smiles in table.smiles])
    sets = [set(molecules[mask]) for mask in vars(split(data, "random")).values()]
    assert sum(map(len, sets)) == len(set(molecules)) < len(molecules)
    assert [round(len(each) / len(molecules), 2) for each in sets] == [0.8, 0.1, 0.1]


@pytest.mark.parametrize("seed", range(3))
def test_copies_of_a_molecule_stay_in_one_set_however_they_are_spelled(read, seed):
    molecules = [Chem.MolFromSmiles("C" * n + end) for n in range(1, 6) for end in ("O", "N", "=O")]
    molecules += map(Chem.MolFromSmiles, ["CC(C)O", "COC", "Cc1ccccc1C", "Cc1cccc(C)c1", "C1CC1"])
    lines = [s for m in molecules for s in Chem.MolToRandomSmilesVect(m, 3, randomSeed=seed + 1)]
    chosen = split(read("smiles,y\n" + "".join(f"{s},1\n" for s in lines)), "random", rng=seed)
    for mask, count in [(chosen.train, 16), (chosen.validation, 2), (chosen.test, 2)]:
        assert mask.reshape(20, 3).all(axis=1).sum() == count
        assert mask.sum() == 3 * count


def test_copies_of_two_molecules_cannot_be_split(read):
    with pytest.raises(ValueError, match="10 graphs are copies of only 2"):
        split(read("smiles,y\n" + "CCO,1\nOCC,1\nCC,2\nCC,2\nCC,3\n" * 2), "random")
