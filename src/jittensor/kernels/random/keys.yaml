# `num_splits` new keys from each key, along a new first dimension.
- func: _philox_key_split(Tensor key, int num_splits) -> Tensor
  dispatch:
    CPU, CUDA: keys.split
    Meta: keys.check_split

# The new key that a split of each key has at position `data`.
- func: _philox_key_fold_in(Tensor key, int data) -> Tensor
  dispatch:
    CompositeExplicitAutograd: keys.fold_in

- func: jittensor::fold_in(Tensor key, Scalar data) -> Tensor
  dispatch:
    CPU, CUDA: keys.derive
    Meta: keys.check_fold_in

# Fills a tensor with the normally distributed numbers of a key, or each of its slices with those of one of a batch.
- func: _philox_normal_(Tensor(a!) self, Tensor key, float mean=0, float std=1) -> Tensor(a!)
  variants: function, method
  dispatch:
    CPU, CUDA: keys.normal_
    Meta: keys.check_fill
  autogen: _philox_normal, _philox_normal.out

# Fills a tensor with the uniformly distributed numbers of a key, or each of its slices with those of one of a batch.
- func: _philox_uniform_(Tensor(a!) self, Tensor key, float low=0, float high=1) -> Tensor(a!)
  variants: function, method
  dispatch:
    CPU, CUDA: keys.uniform_
    Meta: keys.check_fill
  autogen: _philox_uniform, _philox_uniform.out
