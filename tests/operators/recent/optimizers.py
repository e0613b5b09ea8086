"""The fused optimizers and loss scaling."""

import torch

from tests.operators.recent.calls import call


def group():
    return [torch.rand(3, 5) + 0.1, torch.rand(70) + 0.1, torch.rand(2, 4) + 0.1]


def steps():
    return [torch.tensor(count) for count in (1.0, 3.0, 40.0)]


SHARED = {"weight_decay": 0.1, "maximize": True}
ADAM = {"lr": 0.1, "beta1": 0.8, "beta2": 0.9, "eps": 1e-3, "amsgrad": True, **SHARED}
ADAGRAD = {"lr": 0.1, "lr_decay": 0.2, "eps": 1e-3, **SHARED}
SGD = {"momentum": 0.9, "dampening": 0.1, "nesterov": False, "is_first_step": False, **SHARED}

for found_inf in (0.0, 1.0):
    scaling = {"grad_scale": torch.tensor(4.0), "found_inf": torch.tensor(found_inf)}
    call("_fused_adam_", *[group() for _ in range(5)], steps(), **ADAM, **scaling)
    call("_fused_adagrad_", group(), group(), group(), steps(), **ADAGRAD, **scaling)
    call("_fused_sgd_", group(), group(), group(), lr=0.1, **SGD, **scaling)
    call("_fused_sgd_.tensor_lr", group(), group(), group(), lr=torch.tensor(0.1), **SGD, **scaling)

for last in (3e38, torch.inf, -torch.inf, torch.nan):
    gradients = [*group(), torch.empty(0), torch.rand(4, 6).t(), torch.tensor([1.0] * 40 + [last])]
    call("_amp_foreach_non_finite_check_and_unscale_", gradients, torch.zeros(1), torch.tensor([4.0]))
call("_amp_foreach_non_finite_check_and_unscale_", group(), torch.ones(1), torch.tensor([0.5]))

for scale, count, found_inf in [(8.0, 0, 0.0), (8.0, 1, 0.0), (8.0, 1, 1.0), (8.0, 7, 0.0), (3e38, 1, 0.0)]:
    tracker = torch.tensor([count], dtype=torch.int32)
    call("_amp_update_scale_", torch.tensor([scale]), tracker, torch.tensor([found_inf]), 1.7, 0.3, 2)
