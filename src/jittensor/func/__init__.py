"""Function transforms, which compose in any order and to any depth."""

from jittensor.func._derivatives import grad, grad_and_value, jvp, linearize, vjp
from jittensor.func._jacobians import hessian, jacfwd, jacrev
from jittensor.func._modules import functional_call, replace_all_batch_norm_modules_, stack_module_state
from jittensor.func._vmap import vmap

__all__ = [
    "functional_call", "grad", "grad_and_value", "hessian", "jacfwd", "jacrev", "jvp", "linearize",
    "replace_all_batch_norm_modules_", "stack_module_state", "vjp", "vmap",
]  # fmt: skip
