- keys: Sparse SparseCsr
  kernels:
    pointwise.on_stored: >
      abs angle asin asinh atan atanh ceil erf erfinv expm1 floor frac isinf isnan isneginf isposinf log1p nan_to_num
      round round.decimals sgn sign signbit sin sinh sqrt square tan tanh trunc
      elu gelu hardswish leaky_relu mish relu silu softshrink hardshrink
      special_bessel_j1 special_entr special_i1 special_i1e special_modified_bessel_i1
    pointwise.linear: neg _conj_physical deg2rad rad2deg mul.Scalar
    pointwise.if_zero_stays: >
      add.Scalar sub.Scalar rsub.Scalar fmod.Scalar remainder.Scalar clamp clamp_max clamp_min clip hardtanh threshold
      eq.Scalar ge.Scalar gt.Scalar le.Scalar lt.Scalar ne.Scalar
      bitwise_and.Scalar __and__.Scalar bitwise_left_shift.Tensor_Scalar bitwise_right_shift.Tensor_Scalar
      __lshift__.Scalar __rshift__.Scalar
    pointwise.conjugate: _conj
    pointwise.power: pow.Tensor_Scalar
    pointwise.native_dropout: native_dropout
    pointwise.dropout_: dropout_
    pointwise.threshold_backward: threshold_backward
    pointwise.beside_dense: addr kl_div
    arithmetic.add: add.Tensor sub.Tensor
    arithmetic.add_: add_.Tensor sub_.Tensor
    arithmetic.rsub: rsub.Tensor
    arithmetic.mul: mul.Tensor
    arithmetic.mul_: mul_.Tensor
    arithmetic.scale: ldexp.Tensor
    arithmetic.divide: >
      div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode true_divide.Tensor true_divide.Scalar
      floor_divide floor_divide.Scalar
    reductions.whole_sum: sum
    reductions.sum: sum.dim_IntList
    reductions.sum_to_size: sum_to_size
    reductions.trapezoid: trapezoid.dx trapz.dx
    reductions.of_values: any
    reductions.vector_norm: linalg_vector_norm
    selections.index_select: index_select
    selections.embedding: embedding
    selections.select: select.int
    selections.select_copy: select_copy.int
    selections.unbind: unbind.int
    selections.narrow_copy: narrow_copy
    joins.unsqueeze: unsqueeze
    joins.cat: cat
    joins.stack: stack

- keys: SparseCsr
  kernels:
    pointwise.overwrite_: fill_.Scalar normal_
    pointwise.like: ones_like full_like rand_like randn_like
    pointwise.new_full: new_full
    pointwise.new_ones: new_ones
