# The values of a composed tensor. `structure` is that tensor off the tape, which is all that the derivative keeps.
- func: jittensor::values_of(Tensor self, Tensor structure) -> Tensor
  dispatch:
    CompositeExplicitAutograd: values.take_values

# A tensor of the same structure that holds other values.
- func: jittensor::with_values(Tensor structure, Tensor values) -> Tensor
  dispatch:
    CompositeExplicitAutograd: values.put_values

# `result`, which holds the elements of `self` in another layout. The gradient is converted back whole, with no mask.
# `structure` is `self` off the tape, if it is sparse.
- func: jittensor::converted(Tensor self, Tensor result, Tensor? structure) -> Tensor
  dispatch:
    CompositeExplicitAutograd: values.take_converted

# Overwrite a composed tensor with a new one that nothing else uses.
- func: jittensor::assign_(Tensor(a!) self, Tensor source) -> Tensor(a!)
  dispatch:
    CompositeImplicitAutograd: values.assign_
