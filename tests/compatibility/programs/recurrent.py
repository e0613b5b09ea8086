"""A recurrent language model that is saved whole, and a policy gradient."""

import math

import torch
import torch.onnx
from torch import nn
from torch.distributions import Categorical
from weights import fill

model = fill(nn.ModuleList([nn.Embedding(7, 4), getattr(nn, "LSTM")(4, 4, 2), nn.Linear(4, 7)]))  # noqa: B009
text = torch.cat([torch.tensor([1, 5, 2, 6, 0, 3]).type(torch.int64)] * 3).narrow(0, 0, 14).view(2, -1).t().contiguous()
hidden = (next(model.parameters()).new_zeros(2, 2, 4),) * 2
for start in (0, 3):
    model.zero_grad()
    output, hidden = model[1](model[0](text[start : start + 3]), tuple(each.detach() for each in hidden))
    loss = nn.CrossEntropyLoss()(model[2](output).view(-1, 7), text[start + 1 : start + 4].view(-1))
    loss.backward()
    for parameter in model.parameters():
        parameter.data.add_(parameter.grad, alpha=-2)
    print(math.exp(loss.item()))
with open("model.pt", "wb") as file:
    torch.save(model, file)
with open("model.pt", "rb") as file:
    model = torch.load(file, weights_only=False)
model[1].flatten_parameters()
policy = Categorical(model[2](hidden[0][0, :1].detach()).softmax(1))
assert 0 <= policy.sample().item() < 7
word = torch.Tensor([[torch.tensor(3)]]).long()
torch.cat([-policy.log_prob(word[0]) * reward for reward in torch.tensor([1.0, 0.5])]).sum().backward()
print(*model[2].bias.grad.tolist())
