"""The tour, help and interrupts in a real Jupyter kernel."""

import re
import time

import nbformat
import pytest
from jupyter_client import KernelManager
from nbclient import NotebookClient

TIMEOUT = 600


@pytest.fixture
def manager(tmp_path, monkeypatch):
    """For a kernel of this Python, which knows nothing of the user's own kernels and settings."""
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    manager = KernelManager()
    manager.kernel_spec_manager.kernel_dirs = []
    yield manager
    if manager.has_kernel:
        manager.shutdown_kernel(now=True)


def test_the_tour(manager, pytestconfig):
    notebook = nbformat.read(pytestconfig.rootpath / "examples/tour.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "commit the notebook without outputs"
    NotebookClient(notebook, km=manager, timeout=TIMEOUT, startup_timeout=TIMEOUT).execute(cleanup_kc=True)
    outputs = {cell.id: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}
    # A failed display is an output, not a failed cell.
    assert not [each for cell in outputs.values() for each in cell if each.output_type == "error"]

    def page(cell):
        return outputs[cell][-1].data["text/html"]

    def printed(cell):
        return "".join([each.text for each in outputs[cell] if each.get("name") == "stdout"])

    assert all(mark in page("marks") for mark in (">1 NaN", ">3 inf", ">3 -inf", "image/png"))
    assert "of 1,000,000,000,000 elements" in page("huge")
    assert "200 stored" in page("sparse")
    assert "97 parameters" in page("model")
    assert all(label in page("tape") for label in ("<svg", "TanhBackward0", "2.weight"))
    first, last = map(float, re.findall(r"\d+\.\d+", printed("training")))
    assert last < 0.02 < first
    assert "image/png" in outputs["plots"][-1].data
    assert "aten::" in printed("profile") and "Compile time total" in printed("profile")
    assert "linear, tanh" in outputs["compile"][-1].data["text/plain"]
    assert "0.2500, 1.0000, 0.5000" in printed("kernel") and "mul.Scalar, user::soft_knee" in printed("kernel")


# Each never ends. The first is interrupted while it imports Numba or compiles.
ENDLESS = [
    "os.environ['JITTENSOR_DEBUG'] = 'uncached'\nwhile True: w.sin().cos().tan().exp().log()",
    "while True:\n    with torch.no_grad(): w * w",
    "while True: chain.backward(retain_graph=True)",
]
SETUP = """
import os
import jittensor as torch
w = chain = torch.tensor(1.0, requires_grad=True)
"""


def test_interrupts_and_help(manager):
    manager.start_kernel()
    client = manager.client()
    client.start_channels()

    def run(code):
        reply = client.execute(code, reply=True, timeout=TIMEOUT)["content"]
        assert reply["status"] == "ok", reply

    try:
        client.wait_for_ready(TIMEOUT)
        run(SETUP)
        for number, code in enumerate(ENDLESS):
            client.execute(f"print('started {number}', flush=True)\n{code}", stop_on_error=False)
            while f"started {number}" not in client.get_iopub_msg(timeout=TIMEOUT)["content"].get("text", ""):
                pass
            time.sleep(0.2)
            manager.interrupt_kernel()
            assert client.get_shell_msg(timeout=TIMEOUT)["content"]["ename"] == "KeyboardInterrupt"
            run("w.grad = None; (w * w).backward(); assert w.grad.item() == 2")
            run("os.environ.pop('JITTENSOR_DEBUG', None)\nfor _ in range(1000): chain = chain * w")
        text = client.inspect("torch.softmax", reply=True, timeout=TIMEOUT)["content"]["data"]["text/plain"]
        assert "dim: int," in re.sub("\x1b\\[[\\d;]*m", "", text) and "softmax.int(Tensor self" in text
        run("%config Completer.jedi_compute_type_timeout = 0")
        assert "keepdim=" in client.complete("w.sum(keepd", reply=True, timeout=TIMEOUT)["content"]["matches"]
    finally:
        client.stop_channels()
