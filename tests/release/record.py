"""Pin the core of a release: ``python -m tests.release.record COMMIT``, with that gsp imported.

The files of a release are never written again. A later release adds a folder of its own.
"""

import importlib
import json
import pickle
import sys
from pathlib import Path

from tests.release.modules import MODULES
from tests.release.values import USES, contents, values

FILES = Path(__file__).parent / "files"


def record(folder):
    folder.mkdir(parents=True)

    made = values()
    (folder / "values.pkl").write_bytes(pickle.dumps(made))
    _write_lines(folder / "contents.json", contents(made))
    _write_lines(folder / "uses.json", {name: contents(USES[name](made[name])) for name in USES})

    # A pickle names a class or a function by the module that it claims.
    references = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                references[f"{module.__name__}.{name}"] = value
    (folder / "references.pkl").write_bytes(pickle.dumps(references))


def _write_lines(path, table):
    """JSON with a line for each entry."""
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in table.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    record(FILES / sys.argv[1])
