"""Operators that are defined in a notebook."""

import nbformat
from nbclient import NotebookClient

DEFINITION = "@jittensor.library.pointwise\ndef φ(x):\n    {}\n"
CELLS = [
    "import jittensor\nx = jittensor.tensor([2.0])\nGAIN = 3",
    DEFINITION.format("return GAIN * x") + "φ(x).item()",
    "GAIN = 4\nφ(x).item()",
    DEFINITION.format("return GAIN * x + 1") + "φ(x).item()",
    DEFINITION.format("return x + None") + "φ(x)",
    DEFINITION.format("while x > 0: x = x.half") + "φ(x)",
]


def test_cells_may_be_run_again_and_errors_show_their_lines():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(each) for each in CELLS])
    NotebookClient(notebook, timeout=300, startup_timeout=300, allow_errors=True).execute()
    outputs = [cell.outputs[-1] for cell in notebook.cells[1:]]
    assert [each["data"]["text/plain"] for each in outputs[:3]] == ["6.0", "8.0", "9.0"]
    for output, text in zip(outputs[3:], ("return x + None", "while x > 0: x = x.half"), strict=True):
        assert output["ename"] == "TypeError"
        assert f", line 3\n    {text}" in output["evalue"]
