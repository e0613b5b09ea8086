"""An autoencoder that finds its device by asking, and loads its batches in a worker."""

import torch
import torch.backends.cudnn as cudnn
import torch.multiprocessing
import torch.nn.parallel
import torch.utils.data.distributed
from torch import nn
from torch.optim.lr_scheduler import StepLR
from torch.utils.data.dataloader import DataLoader
from weights import fill, normal

cudnn.benchmark = True
assert not (torch.backends.mps.is_available() or torch.xpu.is_available())
device = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else torch.device("cpu")
layers = nn.Conv2d(1, 4, 4, 2, 1, bias=False), nn.BatchNorm2d(4), nn.LeakyReLU(0.2, inplace=True), nn.PixelShuffle(2)
model = nn.DataParallel(fill(nn.Sequential(*layers, nn.Sigmoid()))).to(device)
optimizer = torch.optim.Adadelta(model.parameters(), lr=1.0)
schedule = StepLR(optimizer, step_size=1, gamma=0.7)
for (images,) in DataLoader(torch.utils.data.TensorDataset(normal(6, 1, 8, 8).sigmoid()), 3, num_workers=1):
    assert not (images.is_cuda or images.is_xpu)
    optimizer.zero_grad()
    loss = nn.BCELoss(reduction="sum")(model(images.to(device, non_blocking=True)), images)
    loss.backward()
    optimizer.step()
    schedule.step()
    print(loss.item())
