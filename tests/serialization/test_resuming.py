import signal
import subprocess
import sys

import jittensor
from tests.serialization.samples import described

TRAIN = """
import os, signal, sys
sys.modules["torch"] = None
import jittensor as torch

path, fatal_step = sys.argv[1], int(sys.argv[2])
torch.manual_seed(os.getpid() if os.path.exists(path) else 0)
model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Dropout(0.5), torch.nn.Linear(8, 1))
optimizer, start = torch.optim.AdamW(model.parameters()), 0
if os.path.exists(path):
    state = torch.load(path)
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    torch.set_rng_state(state["random"])
    start = state["step"]
print(start)
for step in range(start, 6):
    optimizer.zero_grad()
    model(torch.randn(3, 4)).sum().backward()
    optimizer.step()
    if step == fatal_step:  # die in `save`, with the file half written
        from jittensor.serialization._files import Sink
        write = Sink.write
        Sink.write = lambda *a: os.kill(os.getpid(), signal.SIGKILL) if a[0].written > 2000 else write(*a)
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "random": torch.get_rng_state()}
    torch.save(state | {"step": step + 1}, path)
"""


def test_a_run_killed_while_saving_resumes_to_the_same_bits(tmp_path):
    def run(name, fatal_step=-1):
        command = [sys.executable, "-c", TRAIN, tmp_path / name, str(fatal_step)]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        return done.returncode, done.stdout

    assert run("whole.pt") == (0, "0\n")
    assert run("resumed.pt", 3)[0] == -signal.SIGKILL
    assert run("resumed.pt") == (0, "3\n")
    whole, resumed = (described(jittensor.load(tmp_path / name)) for name in ("whole.pt", "resumed.pt"))
    assert whole == resumed
