"""Trains a language model from a file of tokens, stops, and resumes."""

import inspect
import os

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.distributed import destroy_process_group, init_process_group  # noqa: F401
from torch.nn.parallel import DistributedDataParallel  # noqa: F401
from weights import fill

assert torch.__version__ >= "2.0" and not torch.__version__.startswith("1.") and "RANK" not in os.environ
torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = True
torch.cuda.manual_seed(1)


@torch.jit.script
def squared_relu(x: torch.Tensor) -> torch.Tensor:
    return x.relu() * x


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.parts = nn.ModuleDict({"table": nn.Embedding(11, 8), "mix": nn.Linear(8, 24), "norm": nn.LayerNorm(8)})
        self.head = nn.Linear(8, 11, bias=False)
        self.parts.table.weight = self.head.weight

    def forward(self, tokens):
        x = self.parts.table(tokens)
        heads = [each.view(*tokens.shape, 2, 4).transpose(1, 2) for each in self.parts.mix(x).split(8, dim=2)]
        mixed = F.scaled_dot_product_attention(*heads, attn_mask=None, dropout_p=0, is_causal=True)
        return self.head(self.parts.norm(x + squared_relu(mixed.transpose(1, 2).contiguous().view_as(x))))


def build():
    model = fill(Model())
    assert "fused" in inspect.signature(torch.optim.AdamW).parameters
    groups = [{"params": [p for p in model.parameters() if (p.dim() > 1) == decays]} for decays in (True, False)]
    return model, torch.optim.AdamW(groups, lr=0.01, betas=(0.9, 0.95), eps=1e-4)


def train(model, optimizer):
    data, scaler = np.memmap("tokens.bin", np.uint16, "r"), torch.cuda.amp.GradScaler(enabled=False)
    for starts in torch.tensor([[0, 7], [3, 20]]):
        rows = torch.stack([torch.from_numpy(data[at : at + 5].astype(np.int64)) for at in starts])
        loss = F.cross_entropy(model(rows[:, :-1]).view(-1, 11), rows[:, 1:].reshape(-1), ignore_index=-1)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad(set_to_none=True)
        print(f"{loss:.6f}")
    return loss.detach()


(np.arange(40, dtype=np.uint16) * 3 % 11).tofile("tokens.bin")
model, optimizer = build()
best = train(model, optimizer)
torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "best": best}, "run.pt")
model, optimizer = build()
saved = torch.load("run.pt", map_location="cpu")
model.load_state_dict(saved["model"])
optimizer.load_state_dict(saved["optimizer"])
print(int(train(model, optimizer) < saved["best"]))
with torch.inference_mode():
    logits = model(torch.tensor([1, 4], dtype=torch.long)[None, ...])[:, [-1], :][:, -1]
    logits[logits < torch.topk(logits, 1)[0][:, [-1]]] = -float("Inf")
    print(torch.multinomial(F.softmax(logits, dim=-1), num_samples=1).item())
