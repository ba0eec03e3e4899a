"""Runs the notebooks and saves them with their outputs. Name some of them to run only those."""

import sys
import tempfile
from pathlib import Path

import nbclient
import nbformat

for path in [*map(Path, sys.argv[1:])] or sorted((Path(__file__).parent / "notebooks").glob("*.ipynb")):
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        nbclient.NotebookClient(
            notebook, record_timing=False, resources={"metadata": {"path": folder}}
        ).execute()
    nbformat.write(notebook, path)
    print(f"saved {path}")
