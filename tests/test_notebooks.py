from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "examples").glob("*.ipynb"))
# Every cell runs, but no phase of training lasts over two epochs, which saves minutes.
BRIEF_TRAINING = """
from dataclasses import replace as _replace
from faultstream.core import training as _training

def _train_briefly(phase, train=_training.train, **options):
    return train(_replace(phase, epochs=min(2, phase.epochs)), **options)

_training.train = _train_briefly
"""


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_without_public_data_and_draws_pictures(path, tmp_path, monkeypatch):
    monkeypatch.delenv("FAULTSTREAM_DATA", raising=False)
    monkeypatch.chdir(tmp_path)
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(BRIEF_TRAINING))
    NotebookClient(notebook, timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
