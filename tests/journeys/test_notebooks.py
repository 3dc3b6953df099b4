import nbformat
import pytest
from nbclient import NotebookClient

import ddl_explore as ddl
from tests.browser import ROOT

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
STORES = {"1": "study", "2": "relabelling", "3": "relabelling"}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_committed_empty_and_runs_on_the_public_api(path, tmp_path):
    notebook = nbformat.read(path, 4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or "from ddl_explore" in cell.source for cell in cells)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = str([cell.outputs for cell in cells])
    assert "%|" in outputs and " object at 0x" not in outputs and "https://" not in outputs
    if kind := STORES.get(path.name[0]):
        assert len(ddl.Workspace().find(kind)) == 1
