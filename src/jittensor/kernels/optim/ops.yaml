# One step of Adam, numbered by `state_steps`. The gradients are first divided, in place, by `grad_scale`.
# Nothing changes if `found_inf` is 1.
- func: _fused_adam_(Tensor(a!)[] self, Tensor(b!)[] grads, Tensor(c!)[] exp_avgs, Tensor(d!)[] exp_avg_sqs, Tensor(e!)[] max_exp_avg_sqs, Tensor[] state_steps, *, float lr, float beta1, float beta2, float weight_decay, float eps, bool amsgrad, bool maximize, Tensor? grad_scale=None, Tensor? found_inf=None) -> ()
  dispatch:
    CPU, CUDA: steps.fused_adam
    Meta: meta.adam

- func: _fused_adam_.tensor_lr(Tensor(a!)[] self, Tensor(b!)[] grads, Tensor(c!)[] exp_avgs, Tensor(d!)[] exp_avg_sqs, Tensor(e!)[] max_exp_avg_sqs, Tensor[] state_steps, *, Tensor lr, float beta1, float beta2, float weight_decay, float eps, bool amsgrad, bool maximize, Tensor? grad_scale=None, Tensor? found_inf=None) -> ()
  dispatch:
    CPU, CUDA: steps.fused_adam
    Meta: meta.adam

# `_fused_adam_`, with the weight decay applied to the parameters and not added to their gradients.
- func: _fused_adamw_(Tensor(a!)[] self, Tensor(b!)[] grads, Tensor(c!)[] exp_avgs, Tensor(d!)[] exp_avg_sqs, Tensor(e!)[] max_exp_avg_sqs, Tensor[] state_steps, *, float lr, float beta1, float beta2, float weight_decay, float eps, bool amsgrad, bool maximize, Tensor? grad_scale=None, Tensor? found_inf=None) -> ()
  dispatch:
    CPU, CUDA: steps.fused_adamw
    Meta: meta.adam

- func: _fused_adamw_.tensor_lr(Tensor(a!)[] self, Tensor(b!)[] grads, Tensor(c!)[] exp_avgs, Tensor(d!)[] exp_avg_sqs, Tensor(e!)[] max_exp_avg_sqs, Tensor[] state_steps, *, Tensor lr, float beta1, float beta2, float weight_decay, float eps, bool amsgrad, bool maximize, Tensor? grad_scale=None, Tensor? found_inf=None) -> ()
  dispatch:
    CPU, CUDA: steps.fused_adamw
    Meta: meta.adam

# One step of gradient descent. The gradients are first divided, in place, by `grad_scale`.
# Nothing changes if `found_inf` is 1.
- func: _fused_sgd_(Tensor(a!)[] self, Tensor(b!)[] grads, Tensor(c!)[] momentum_buffer_list, *, float weight_decay, float momentum, float lr, float dampening, bool nesterov, bool maximize, bool is_first_step, Tensor? grad_scale=None, Tensor? found_inf=None) -> ()
  dispatch:
    CPU, CUDA: steps.fused_sgd
    Meta: meta.sgd

- func: _fused_sgd_.tensor_lr(Tensor(a!)[] self, Tensor(b!)[] grads, Tensor(c!)[] momentum_buffer_list, *, float weight_decay, float momentum, Tensor lr, float dampening, bool nesterov, bool maximize, bool is_first_step, Tensor? grad_scale=None, Tensor? found_inf=None) -> ()
  dispatch:
    CPU, CUDA: steps.fused_sgd
    Meta: meta.sgd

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
