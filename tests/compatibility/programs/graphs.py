"""A graph convolution, in the spellings of PyTorch's first releases."""

import numpy as np
import torch
import torch.nn.functional as F
from torch.autograd import Variable
from torch.nn.modules.module import Module
from torch.nn.parameter import Parameter
from weights import fill, normal


class Spread(Module):
    def __init__(self):
        super().__init__()
        self.weight, self.bias = Parameter(torch.FloatTensor(3, 2)), Parameter(torch.Tensor(2))
        self.weight.data.zero_()

    def forward(self, features, neighbours):
        return torch.spmm(neighbours, torch.mm(features, self.weight)) + self.bias


edges = np.array([[0, 1, 2, 3, 0], [1, 2, 3, 0, 0]])
neighbours = torch.sparse.FloatTensor(torch.from_numpy(edges), torch.ones(5), torch.Size((4, 4)))
features = Variable(torch.FloatTensor(normal(4, 3).numpy()))
labels, chosen = torch.LongTensor(np.array([0, 1, 1, 0])), torch.LongTensor(range(3))
model = fill(Spread())
for _ in range(3):
    model.zero_grad()
    scores = F.log_softmax(model(features, neighbours), dim=1)
    loss = F.nll_loss(scores[chosen], labels[chosen])
    loss.backward()
    for parameter in model.parameters():
        parameter.data.add_(-0.5, parameter.grad.data)
    print(loss.data.item(), scores.max(1)[1].type_as(labels).eq(labels).sum().item())
