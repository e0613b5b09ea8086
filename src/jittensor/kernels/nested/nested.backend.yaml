- keys: NestedTensor
  kernels:
    access.values: values
    access.masked_select: masked_select
    pointwise.mapped: >
      tag:pointwise native_dropout fill_.Scalar uniform_ normal_ exponential_ log_normal_ cauchy_ geometric_
      bernoulli bernoulli_.Tensor bernoulli_.float random_ random_.from random_.to
    pointwise.like: >
      clone _to_copy empty_like zeros_like ones_like full_like rand_like rand_like.generator randn_like
      randn_like.generator randint_like randint_like.generator randint_like.low_dtype randint_like.low_generator_dtype
    pointwise.viewed: >
      alias _conj _neg_view resolve_conj resolve_neg real imag view_as_real view_as_complex pin_memory _pin_memory
    pointwise.of_values: is_conj is_neg is_pinned new_empty new_zeros new_ones new_full
    pointwise.compared: equal allclose
    pointwise.assign_: jittensor::assign_
    views.along: unflatten.int index_select glu cumsum cumprod logcumsumexp sort topk
    views.select: select.int
    views.sliced: slice.Tensor
    views.split_with_sizes: split_with_sizes
    views.split: split.Tensor chunk
    views.unbind: unbind.int
    views.unsqueeze: unsqueeze
    views.squeeze: squeeze squeeze.dims
    views.squeeze_dim: squeeze.dim
    views.permute: permute
    views.transpose: transpose.int
    views.reshaped: view reshape
    views.reshape_as: reshape_as
    views.is_same_size: is_same_size
    views.flatten: flatten.using_ints
    views.expand: expand
    views.cat: cat
    views.stack: stack
    reductions.of_all: sum mean prod max min any all
    reductions.reduced: >
      sum.dim_IntList nansum mean.dim nanmean prod.dim_int amax amin aminmax max.dim min.dim argmax argmin any.dim
      any.dims all.dim all.dims var.correction std.correction var_mean.correction std_mean.correction logsumexp
      linalg_vector_norm
    reductions.softmax: _softmax _log_softmax
    layers.embedding: embedding
    layers.linear: linear
    layers.matmul: matmul
    layers.bmm: bmm
    layers.normalised: layer_norm native_layer_norm rms_norm
    layers.scaled_dot_product_attention: scaled_dot_product_attention
