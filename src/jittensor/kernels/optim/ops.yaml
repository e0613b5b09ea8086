# One step of Adam, numbered by `state_steps`. The gradients are first divided, in place, by `grad_scale`.
# Nothing changes if `found_inf` is 1.
- func: _fused_adam_(Tensor(a!)[] self, Tensor(b!)[] grads, Tensor(c!)[] exp_avgs, Tensor(d!)[] exp_avg_sqs, Tensor(e!)[] max_exp_avg_sqs, Tensor[] state_steps, *, float lr, float beta1, float beta2, float weight_decay, float eps, bool amsgrad, bool maximize, Tensor? grad_scale=None, Tensor? found_inf=None) -> ()
  dispatch:
    CPU, CUDA: steps.fused_adam
    Meta: meta.adam
  autogen: _fused_adam, _fused_adam.out

- func: _fused_adam_.tensor_lr(Tensor(a!)[] self, Tensor(b!)[] grads, Tensor(c!)[] exp_avgs, Tensor(d!)[] exp_avg_sqs, Tensor(e!)[] max_exp_avg_sqs, Tensor[] state_steps, *, Tensor lr, float beta1, float beta2, float weight_decay, float eps, bool amsgrad, bool maximize, Tensor? grad_scale=None, Tensor? found_inf=None) -> ()
  dispatch:
    CPU, CUDA: steps.fused_adam
    Meta: meta.adam
  autogen: _fused_adam.tensor_lr, _fused_adam.tensor_lr_out

# `_fused_adam_`, with the weight decay applied to the parameters and not added to their gradients.
- func: _fused_adamw_(Tensor(a!)[] self, Tensor(b!)[] grads, Tensor(c!)[] exp_avgs, Tensor(d!)[] exp_avg_sqs, Tensor(e!)[] max_exp_avg_sqs, Tensor[] state_steps, *, float lr, float beta1, float beta2, float weight_decay, float eps, bool amsgrad, bool maximize, Tensor? grad_scale=None, Tensor? found_inf=None) -> ()
  dispatch:
    CPU, CUDA: steps.fused_adamw
    Meta: meta.adam
  autogen: _fused_adamw, _fused_adamw.out

- func: _fused_adamw_.tensor_lr(Tensor(a!)[] self, Tensor(b!)[] grads, Tensor(c!)[] exp_avgs, Tensor(d!)[] exp_avg_sqs, Tensor(e!)[] max_exp_avg_sqs, Tensor[] state_steps, *, Tensor lr, float beta1, float beta2, float weight_decay, float eps, bool amsgrad, bool maximize, Tensor? grad_scale=None, Tensor? found_inf=None) -> ()
  dispatch:
    CPU, CUDA: steps.fused_adamw
    Meta: meta.adam
  autogen: _fused_adamw.tensor_lr, _fused_adamw.tensor_lr_out

# One step of gradient descent. The gradients are first divided, in place, by `grad_scale`.
# Nothing changes if `found_inf` is 1.
- func: _fused_sgd_(Tensor(a!)[] self, Tensor(b!)[] grads, Tensor(c!)[] momentum_buffer_list, *, float weight_decay, float momentum, float lr, float dampening, bool nesterov, bool maximize, bool is_first_step, Tensor? grad_scale=None, Tensor? found_inf=None) -> ()
  dispatch:
    CPU, CUDA: steps.fused_sgd
    Meta: meta.sgd
  autogen: _fused_sgd, _fused_sgd.out

- func: _fused_sgd_.tensor_lr(Tensor(a!)[] self, Tensor(b!)[] grads, Tensor(c!)[] momentum_buffer_list, *, float weight_decay, float momentum, Tensor lr, float dampening, bool nesterov, bool maximize, bool is_first_step, Tensor? grad_scale=None, Tensor? found_inf=None) -> ()
  dispatch:
    CPU, CUDA: steps.fused_sgd
    Meta: meta.sgd
  autogen: _fused_sgd.tensor_lr, _fused_sgd.tensor_lr_out

# One step of Adagrad, numbered by `state_steps`. The gradients are first divided, in place, by `grad_scale`.
# Nothing changes if `found_inf` is 1.
- func: _fused_adagrad_(Tensor(a!)[] self, Tensor(b!)[] grads, Tensor(c!)[] state_sums, Tensor(d!)[] state_steps, *, float lr, float lr_decay, float weight_decay, float eps, bool maximize, Tensor? grad_scale=None, Tensor? found_inf=None) -> ()
  dispatch:
    CPU, CUDA: steps.fused_adagrad
    Meta: meta.adagrad
  autogen: _fused_adagrad, _fused_adagrad.out

- func: _fused_adagrad_.tensor_lr(Tensor(a!)[] self, Tensor(b!)[] grads, Tensor(c!)[] state_sums, Tensor[] state_steps, *, Tensor lr, float lr_decay, float weight_decay, float eps, bool maximize, Tensor? grad_scale=None, Tensor? found_inf=None) -> ()
  dispatch:
    CPU, CUDA: steps.fused_adagrad
    Meta: meta.adagrad
  autogen: _fused_adagrad.tensor_lr, _fused_adagrad.tensor_lr_out

# What `optim.Adam` runs. Unlike `_fused_adam_`, it counts the step itself, and only reads the gradients.
- func: jittensor::adam_step_(Tensor(a!)[] self, Tensor[] grads, Tensor(b!)[] exp_avgs, Tensor(c!)[] exp_avg_sqs, Tensor(d!)[] max_exp_avg_sqs, Tensor(e!)[] state_steps, float lr, float beta1, float beta2, float weight_decay, float eps, bool amsgrad, bool maximize, bool decoupled) -> ()
  dispatch:
    CPU, CUDA: steps.adam_step
    Meta: meta.adam_step

# What `optim.SGD` runs. Unlike `_fused_sgd_`, it only reads the gradients.
- func: jittensor::sgd_step_(Tensor(a!)[] self, Tensor[] grads, Tensor(b!)[] momentum_buffer_list, float weight_decay, float momentum, float lr, float dampening, bool nesterov, bool maximize, bool is_first_step) -> ()
  dispatch:
    CPU, CUDA: steps.fused_sgd
    Meta: meta.sgd

# What `optim.Adagrad` runs. Unlike `_fused_adagrad_`, it counts the step itself, and only reads the gradients.
- func: jittensor::adagrad_step_(Tensor(a!)[] self, Tensor[] grads, Tensor(b!)[] state_sums, Tensor(c!)[] state_steps, float lr, float lr_decay, float weight_decay, float eps, bool maximize) -> ()
  dispatch:
    CPU, CUDA: steps.adagrad_step
    Meta: meta.adagrad_step
