# The tensors one after another along a dimension that they have, in their common dtype.
- func: cat(Tensor[] tensors, int dim=0) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.cat
  autogen: cat.out
  tags: core

# Another name for `cat`.
- func: concat(Tensor[] tensors, int dim=0) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.concatenate
  autogen: concat.out

# Another name for `cat`.
- func: concatenate(Tensor[] tensors, int dim=0) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.concatenate
  autogen: concatenate.out

# Tensors of one shape, one after another along a new dimension.
- func: stack(Tensor[] tensors, int dim=0) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.stack
  autogen: stack.out

# `cat` or `stack` of a few tensors.
- func: jittensor::join(Tensor[] tensors, int dim, bool stacks) -> Tensor
  dispatch:
    CPU: cpu.join
    CUDA: cuda.join
    Meta: meta.join

# `cat` or `stack` of many dense tensors. The table has their addresses, and then the columns at which they meet.
- func: jittensor::join_table_(Tensor(a!) self, Tensor table, int rows) -> Tensor(a!)
  dispatch:
    CPU: cpu.join_table
    CUDA: cuda.join_table
    Meta: meta.join_table

# A copy with the order reversed along some dimensions.
- func: flip(Tensor self, int[] dims) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: portable.flip
    Meta: meta.flip
  autogen: flip.out
  tags: core

# A copy shifted along some dimensions, or as if flat. What leaves at one end comes back at the other.
- func: roll(Tensor self, SymInt[1] shifts, int[1] dims=[]) -> Tensor
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: composite.roll
  autogen: roll.out

# Copies of the whole tensor side by side, so many along each dimension.
- func: repeat(Tensor self, SymInt[] repeats) -> Tensor
  variants: method
  dispatch:
    CPU, CUDA: portable.repeat
    Meta: meta.repeat
  autogen: repeat.out
  tags: core

# Like `repeat`, but leading dimensions may be left out.
- func: tile(Tensor self, SymInt[] dims) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.tile

# Each slice along a dimension, several times in a row. Given only `repeats`, each position so many times.
- func: repeat_interleave.Tensor(Tensor repeats, *, SymInt? output_size=None) -> Tensor
  dispatch:
    CompositeExplicitAutograd: composite.repeat_positions
  autogen: repeat_interleave.Tensor_out
  tags: dynamic_output_shape

- func: repeat_interleave.self_Tensor(Tensor self, Tensor repeats, int? dim=None, *, SymInt? output_size=None) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.repeat_each_by

- func: repeat_interleave.self_int(Tensor self, SymInt repeats, int? dim=None, *, SymInt? output_size=None) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.repeat_each

# Each position of `repeats`, so many times. They must sum to `total`.
- func: jittensor::repeat_positions(Tensor repeats, int total) -> Tensor
  dispatch:
    CPU: portable.repeat_positions
    CUDA: cuda.repeat_positions
    Meta: meta.repeat_positions

# Each matrix with zeros above a diagonal.
- func: tril(Tensor self, SymInt diagonal=0) -> Tensor
  variants: method, function
  dispatch:
    CPU, CUDA: portable.tril
    Meta: meta.triangle
  autogen: tril_, tril.out

# Each matrix with zeros below a diagonal.
- func: triu(Tensor self, SymInt diagonal=0) -> Tensor
  variants: method, function
  dispatch:
    CPU, CUDA: portable.triu
    Meta: meta.triangle
  autogen: triu_, triu.out

# A copy with a border of one value. `pad` has a pair for each of the last dimensions, last first; negative ones crop.
- func: constant_pad_nd(Tensor self, SymInt[] pad, Scalar value=0) -> Tensor
  dispatch:
    CPU, CUDA: portable.constant_pad_nd
    Meta: meta.constant_pad_nd
  autogen: constant_pad_nd.out
  tags: core
