from jittensor.autograd.rules import not_differentiable

for _name in ("_fused_adam", "_fused_adamw", "_fused_sgd", "_fused_adagrad"):
    not_differentiable(f"{_name} {_name}.tensor_lr")
