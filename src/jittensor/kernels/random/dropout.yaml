# In training, zeroes each element at the probability `p` and divides the others by 1 - p.
- func: dropout(Tensor input, float p, bool train) -> Tensor
  dispatch:
    CompositeImplicitAutograd: dropout.dropout
  tags: nondeterministic_seeded

- func: dropout_(Tensor(a!) self, float p, bool train) -> Tensor(a!)
  dispatch:
    CompositeImplicitAutograd: dropout.dropout_
  tags: nondeterministic_seeded

# `dropout` of whole channels, which dimensions 0 and 1 index.
- func: feature_dropout(Tensor input, float p, bool train) -> Tensor
  dispatch:
    CompositeImplicitAutograd: dropout.feature_dropout
  tags: nondeterministic_seeded

- func: feature_dropout_(Tensor(a!) self, float p, bool train) -> Tensor(a!)
  dispatch:
    CompositeImplicitAutograd: dropout.feature_dropout_
  tags: nondeterministic_seeded

# A `dropout` that keeps a mean of 0 and a variance of 1, for use with `selu`.
- func: alpha_dropout(Tensor input, float p, bool train) -> Tensor
  dispatch:
    CompositeImplicitAutograd: dropout.alpha_dropout
  tags: nondeterministic_seeded

- func: alpha_dropout_(Tensor(a!) self, float p, bool train) -> Tensor(a!)
  dispatch:
    CompositeImplicitAutograd: dropout.alpha_dropout_
  tags: nondeterministic_seeded

# `alpha_dropout` of whole channels, which dimensions 0 and 1 index.
- func: feature_alpha_dropout(Tensor input, float p, bool train) -> Tensor
  dispatch:
    CompositeImplicitAutograd: dropout.feature_alpha_dropout
  tags: nondeterministic_seeded

- func: feature_alpha_dropout_(Tensor(a!) self, float p, bool train) -> Tensor(a!)
  dispatch:
    CompositeImplicitAutograd: dropout.feature_alpha_dropout_
  tags: nondeterministic_seeded

# Like `dropout`, with the mask of the elements kept.
- func: native_dropout(Tensor input, float p, bool? train) -> (Tensor, Tensor)
  dispatch:
    CPU: portable.native_dropout
    CUDA: cuda.native_dropout
    Meta: meta.native_dropout
  autogen: native_dropout.out
  tags: [nondeterministic_seeded, core]

# The product of the gradient, the mask and the scale.
- func: native_dropout_backward(Tensor grad_output, Tensor mask, float scale) -> Tensor
  dispatch:
    CPU, CUDA: portable.native_dropout_backward
    Meta: meta.native_dropout_backward
  autogen: native_dropout_backward.out
  tags: pointwise
