# The gravest fault of some coordinates, as `portable.py` numbers them.
- func: jittensor::coordinate_fault(Tensor indices, int[] sizes) -> Tensor
  dispatch:
    CPU, CUDA: portable.coordinate_fault
    Meta: meta.coordinate_fault

# The gravest fault of some compressed indices.
- func: jittensor::range_fault(Tensor compressed, Tensor plain, int size) -> Tensor
  dispatch:
    CPU, CUDA: portable.range_fault
    Meta: meta.range_fault

# The place of each column of coordinates in a contiguous tensor of these sizes.
- func: jittensor::linear_keys(Tensor indices, int[] sizes) -> Tensor
  dispatch:
    CPU, CUDA: portable.linear_keys
    Meta: meta.linear_keys

# For 0 to `size`, how many of the ascending indices along the last dimension are less.
- func: jittensor::compress_indices(Tensor indices, int size, ScalarType dtype) -> Tensor
  dispatch:
    CPU, CUDA: portable.compress_indices
    Meta: meta.compress_indices

# For each of `count` entries, the range of the last dimension that holds it.
- func: jittensor::expand_indices(Tensor compressed, int count, ScalarType dtype) -> Tensor
  dispatch:
    CPU, CUDA: portable.expand_indices
    Meta: meta.expand_indices

# The linear keys of some coordinates in ascending order, and the stable permutation that sorts them.
- func: jittensor::sort_entries(Tensor indices, int[] sizes) -> (Tensor, Tensor)
  dispatch:
    CPU: cpu.sort_entries
    CUDA: portable.sort_entries
    Meta: meta.sort_entries

# How many distinct sorted keys there are up to the end of each chunk.
- func: jittensor::count_runs(Tensor keys) -> Tensor
  dispatch:
    CPU, CUDA: portable.count_runs
    Meta: meta.count_runs

# The coordinates of the distinct sorted keys, and where each one's run starts.
- func: jittensor::list_runs(Tensor keys, Tensor counted, int[] sizes, int runs) -> (Tensor, Tensor)
  dispatch:
    CPU, CUDA: portable.list_runs
    Meta: meta.list_runs

# Row j is the sum of the rows `order[starts[j] : starts[j + 1]]`. `order` is a permutation, and no run is empty.
- func: jittensor::sum_runs(Tensor values, Tensor order, Tensor starts) -> Tensor
  dispatch:
    CPU, CUDA: portable.sum_runs
    Meta: meta.sum_runs
