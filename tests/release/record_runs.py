"""Pin a release's experiments: ``python -m tests.release.record_runs COMMIT``.

Run it with that gsp imported, and with Texas in ``GSP_DATA``. The files are never written again.
"""

import contextlib
import json
import pickle
import shutil
import sys
import tempfile
from pathlib import Path

from gsp.cli import main
from gsp.experiments import Model, reproduce, search
from gsp.torch import PGNN

FILES = Path(__file__).parent / "files"

MODEL = Model("größe.2", PGNN, {"p": 1.5, "mu": 0.1, "steps": 2}, grid={"mu": [0.1, 1]})
SWEEP = {"experiment": "csbm", "models": ["pgnn-2", "gcn"], "add": [MODEL], "quick": True}
SEARCH = {"experiment": "heterophilic", "models": ["pgnn-1.5"], "datasets": ["texas"], "runs": 1}

# A long training resumes only if the same command still looks for the same file.
TRAININGS = ["karate --epochs 1 --model pgnn", "chains.csv --epochs 1 --hidden 4 --n-layers 1"]


def checkpoint_names(scratch):
    """The files that `gsp train` saves for TRAININGS."""
    with contextlib.chdir(scratch):
        chains = [f"{'C' * length},{length}" for length in range(1, 11)]
        Path("chains.csv").write_text("\n".join(["smiles,length", *chains]))
        for arguments in TRAININGS:
            assert main(["train", *arguments.split(), "--checkpoints", "saved"]) == 0
        return sorted(path.name for path in Path("saved").iterdir())


def record(folder, scratch):
    folder.mkdir(parents=True)
    result = reproduce(**SWEEP, jobs=1, out=scratch)
    search(**SEARCH, jobs=1, out=scratch)

    runs = [path.read_bytes() for path in sorted(scratch.glob("runs/*.jsonl"))]
    (folder / "runs").mkdir()
    (folder / "runs" / "all.jsonl").write_bytes(b"".join(runs))
    for name in ("settings.toml", "csbm-quick.csv", "csbm-quick-runs.csv", "csbm-quick.md"):
        shutil.copy(scratch / name, folder)
    (folder / "printed.txt").write_text(str(result), "utf-8")
    (folder / "model.pkl").write_bytes(pickle.dumps(MODEL))
    (folder / "reproduction.pkl").write_bytes(pickle.dumps(result))
    (folder / "checkpoints.json").write_text(json.dumps(checkpoint_names(scratch)) + "\n")


if __name__ == "__main__":
    target = FILES.resolve() / sys.argv[1] / "experiments"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        record(target, Path())  # a relative folder, since a Reproduction holds its paths
