# A copy with the columns, which are the second dimension, in reverse order.
- func: fliplr(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: layouts.fliplr

# A copy with the rows, which are the first dimension, in reverse order.
- func: flipud(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: layouts.flipud

# A copy turned by `k` right angles, from the first of two dimensions towards the second.
- func: rot90(Tensor self, int k=1, int[] dims=[0,1]) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: layouts.rot90
  autogen: rot90.out

# The tensors side by side: along the second dimension, or the first if they are vectors.
- func: hstack(Tensor[] tensors) -> Tensor
  dispatch:
    CompositeImplicitAutograd: layouts.hstack
  autogen: hstack.out

# The tensors one below another. A vector counts as one row.
- func: vstack(Tensor[] tensors) -> Tensor
  dispatch:
    CompositeImplicitAutograd: layouts.vstack
  autogen: vstack.out

# Another name for `vstack`.
- func: row_stack(Tensor[] tensors) -> Tensor
  dispatch:
    CompositeImplicitAutograd: aten.vstack
  autogen: row_stack.out

# The tensors one behind another along the third dimension, which `atleast_3d` gives them.
- func: dstack(Tensor[] tensors) -> Tensor
  dispatch:
    CompositeImplicitAutograd: layouts.dstack
  autogen: dstack.out

# The tensors side by side. A vector counts as one column.
- func: column_stack(Tensor[] tensors) -> Tensor
  dispatch:
    CompositeImplicitAutograd: layouts.column_stack
  autogen: column_stack.out

# Cuts each tensor into equal chunks along a dimension, padded with zeros, and joins their k-th chunks into flat row k.
- func: _chunk_cat(Tensor[] tensors, int dim, int num_chunks) -> Tensor
  dispatch:
    CompositeImplicitAutograd: layouts.chunk_cat
  autogen: _chunk_cat.out

# Like `chunk`, but the tape does not know the parts for views, so either they or the input may be written to, not both.
- func: unsafe_chunk(Tensor self, int chunks, int dim=0) -> Tensor[]
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: layouts.unsafe_chunk

# Like `split`, but the tape does not know the parts for views, so either they or the input may be written to, not both.
- func: unsafe_split.Tensor(Tensor self, SymInt split_size, int dim=0) -> Tensor[]
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: layouts.unsafe_split

# Like `split_with_sizes`, but the tape does not know the parts for views.
- func: unsafe_split_with_sizes(Tensor self, SymInt[] split_sizes, int dim=0) -> Tensor[]
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: layouts.unsafe_split_with_sizes

# For each vector, a view that repeats it over the grid that they all span.
# With `indexing="xy"`, the first two dimensions of the grid are swapped.
- func: meshgrid(Tensor[] tensors) -> Tensor[]
  dispatch:
    CompositeImplicitAutograd: choices.meshgrid

- func: meshgrid.indexing(Tensor[] tensors, *, str indexing) -> Tensor[]
  dispatch:
    CompositeImplicitAutograd: choices.meshgrid

# A row for each way to choose one element from each vector.
- func: cartesian_prod(Tensor[] tensors) -> Tensor
  dispatch:
    CompositeImplicitAutograd: choices.cartesian_prod

# A row for each way to choose `r` elements of a vector, in the order of `itertools.combinations`. `r` is at most 128.
- func: combinations(Tensor self, int r=2, bool with_replacement=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: choices.combinations

# The positions that `combinations` picks.
- func: jittensor::list_combinations(Tensor self, int r, bool with_replacement) -> Tensor
  dispatch:
    CPU, CUDA: choices.list_combinations
    Meta: meta.list_combinations

# Stacks tensors that differ in their first dimension, each padded to the longest.
- func: pad_sequence(Tensor[] sequences, bool batch_first=False, float padding_value=0.0, str padding_side="right") -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: layouts.pad_sequence
