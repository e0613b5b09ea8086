"""Builds a model on the meta device, adopts a mapped checkpoint, and decodes with a cache."""

import torch
import torch._dynamo.config
import torch._inductor.config
from torch import nn
from torch.distributed import _functional_collectives  # noqa: F401
from torch.nn import functional as F
from weights import normal

torch._inductor.config.coordinate_descent_tuning = True
torch._inductor.config.triton.unique_kernel_names = True
torch._functorch.config.enable_autograd_cache = True
torch._dynamo.config.cache_size_limit = max(torch._dynamo.config.cache_size_limit, 64)


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.both = nn.Embedding(9, 4), nn.Linear(4, 8, bias=False)
        self._register_load_state_dict_pre_hook(self.join_halves)

    def join_halves(self, state, prefix, *rest):
        state[prefix + "both.weight"] = torch.cat([state.pop(prefix + name) for name in ("query", "key")])

    def allocate(self, length):
        self.register_buffer("keys", torch.zeros(1, 1, length, 4))
        self.visible = torch.tril(torch.ones(length, length, dtype=torch.bool))

    def forward(self, tokens, positions):
        query, key = self.both(self.table(tokens))[:, None].split([4, 4], dim=-1)
        self.keys[:, :, positions] = key
        mixed = F.scaled_dot_product_attention(query, self.keys, self.keys, self.visible[None, None, positions])
        return F.linear(mixed[0, 0, -1], self.table.weight)


torch.save({"table.weight": normal(9, 4), "query": normal(4, 4, seed=1), "key": normal(4, 4, seed=2)}, "model.pth")
with torch.device("meta"):
    model = Decoder()
assert all(each.is_meta for each in model.parameters())
model.load_state_dict(torch.load("model.pth", mmap=True, weights_only=True), assign=True)
model = model.to(device="cpu", dtype=torch.float32).eval()
tokens = torch.tensor([[3, 5]], dtype=torch.int)
with torch.device(tokens.device):
    model.allocate(6)
positions = torch.arange(2, dtype=torch.int)
with torch.no_grad(), torch.backends.cuda.sdp_kernel(enable_flash=False, enable_math=True):
    for _ in range(3):
        logits = model(tokens, positions)
        tokens, positions = logits.argmax(-1, keepdim=True).to(dtype=torch.int).view(1, -1), positions[-1:] + 1
        print(tokens.item(), *logits.tolist())
print(sum(each.numel() * each.dtype.itemsize for each in model.parameters()))
