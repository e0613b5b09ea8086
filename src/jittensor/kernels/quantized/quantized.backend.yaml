- keys: Quantized
  kernels:
    memory.view: >
      alias view expand permute transpose.int t select.int slice.Tensor squeeze squeeze.dim squeeze.dims unsqueeze
      diagonal unfold unbind.int split_with_sizes
    memory.strided_view: as_strided
    memory.clone: clone
    memory.to_copy: _to_copy
    memory.copy_: copy_
    memory.empty_like: empty_like
    memory.resize_: resize_
    memory.refuse_storage: set_ set_.source_Tensor set_.source_Storage set_.source_Storage_storage_offset
    operators.on_integers: >
      index.Tensor index_select gather flip roll repeat channel_shuffle pixel_shuffle pixel_unshuffle constant_pad_nd
      reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d replication_pad3d
      fill_.Scalar masked_fill.Scalar masked_fill.Tensor index_put_
      max max.dim min min.dim sort sort.stable topk
    operators.on_steps: >
      mean mean.dim std.correction max_pool1d max_pool3d avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d
      upsample_nearest1d upsample_nearest2d upsample_nearest3d upsample_bilinear2d
      _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d grid_sampler_2d
    operators.on_reals: >
      eq.Scalar eq.Tensor ne.Scalar ne.Tensor lt.Scalar lt.Tensor le.Scalar le.Tensor gt.Scalar gt.Tensor
      ge.Scalar ge.Tensor _local_scalar_dense
    operators.requantized: leaky_relu threshold gelu
    operators.squashed: sigmoid sigmoid_ tanh tanh_ hardsigmoid hardsigmoid_
    operators.relu: relu
    operators.clamp: clamp clamp_min hardtanh
    operators.clamp_max: clamp_max
    operators.max_pool2d: max_pool2d
    operators.avg_pool2d: avg_pool2d
    operators.joined: cat stack
    operators.equal: equal
