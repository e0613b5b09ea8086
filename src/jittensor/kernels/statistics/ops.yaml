# How often each of 0, 1, 2, ... occurs, or the sum of the weights of its occurrences.
- func: bincount(Tensor self, Tensor? weights=None, SymInt minlength=0) -> Tensor
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: histograms.bincount
  tags: dynamic_output_shape
  autogen: bincount.out

# How many elements lie in each of `bins` equal parts of a range, which is the elements' own if `min` equals `max`.
- func: histc(Tensor self, int bins=100, Scalar min=0, Scalar max=0) -> Tensor
  variants: method, function
  dispatch:
    CompositeExplicitAutograd: histograms.histc

- func: histc.out(Tensor self, int bins=100, Scalar min=0, Scalar max=0, *, Tensor(a!) out) -> Tensor(a!)

# The count, summed weight or density of the elements between ascending edges, and those edges.
# A bin includes its lower edge, and the last one its upper edge too.
- func: histogram.bins_tensor(Tensor self, Tensor bins, *, Tensor? weight=None, bool density=False) -> (Tensor hist, Tensor bin_edges)
  variants: method, function
  dispatch:
    CompositeExplicitAutograd: histograms.histogram_at_edges

- func: histogram.bins_tensor_out(Tensor self, Tensor bins, *, Tensor? weight=None, bool density=False, Tensor(a!) hist, Tensor(b!) bin_edges) -> (Tensor(a!) hist, Tensor(b!) bin_edges)

# The same, for `bins` equal parts of a range, which is by default the elements' own.
- func: histogram.bin_ct(Tensor self, int bins=100, *, float[]? range=None, Tensor? weight=None, bool density=False) -> (Tensor hist, Tensor bin_edges)
  variants: method, function
  dispatch:
    CompositeExplicitAutograd: histograms.histogram

- func: histogram.bin_ct_out(Tensor self, int bins=100, *, float[]? range=None, Tensor? weight=None, bool density=False, Tensor(a!) hist, Tensor(b!) bin_edges) -> (Tensor(a!) hist, Tensor(b!) bin_edges)

# The histogram of points whose coordinates lie along the last dimension, with so many equal bins for each.
- func: histogramdd(Tensor self, int[] bins, float[]? range=None, Tensor? weight=None, bool density=False) -> (Tensor hist, Tensor[] bin_edges)
  dispatch:
    CompositeImplicitAutograd: histograms.histogramdd

# The same, with as many bins for every coordinate.
- func: histogramdd.int_bins(Tensor self, int bins, float[]? range=None, Tensor? weight=None, bool density=False) -> (Tensor hist, Tensor[] bin_edges)
  dispatch:
    CompositeImplicitAutograd: histograms.histogramdd_alike

# The same, with the edges of the bins for each coordinate.
- func: histogramdd.TensorList_bins(Tensor self, Tensor[] bins, float[]? range=None, Tensor? weight=None, bool density=False) -> (Tensor hist, Tensor[] bin_edges)
  dispatch:
    CompositeImplicitAutograd: histograms.histogramdd_at_edges

# The edges that `histogramdd` gives.
- func: _histogramdd_bin_edges(Tensor self, int[] bins, *, float[]? range=None, Tensor? weight=None, bool density=False) -> Tensor[]
  dispatch:
    CompositeExplicitAutograd: histograms.bin_edges
  autogen: _histogramdd_bin_edges.out

# The histogram that `histogramdd` gives for numbers of bins.
- func: _histogramdd_from_bin_cts(Tensor self, int[] bins, *, float[]? range=None, Tensor? weight=None, bool density=False) -> Tensor
  dispatch:
    CompositeExplicitAutograd: histograms.from_counts
  autogen: _histogramdd_from_bin_cts.out

# The histogram that `histogramdd` gives for edges.
- func: _histogramdd_from_bin_tensors(Tensor self, Tensor[] bins, *, Tensor? weight=None, bool density=False) -> Tensor
  dispatch:
    CompositeExplicitAutograd: histograms.from_edges
  autogen: _histogramdd_from_bin_tensors.out

# The count or summed weight of each integer from 0 up to `size`. Others are left out.
- func: jittensor::tally(Tensor self, Tensor? weights, int size) -> Tensor
  dispatch:
    CPU, CUDA: tallies.tally
    Meta: meta.tally

# The count of the elements in each of `bins` equal parts of a range.
- func: jittensor::tally_evenly(Tensor self, int bins, float low, float high) -> Tensor
  dispatch:
    CPU, CUDA: tallies.tally_evenly
    Meta: meta.tally_evenly

# The count or summed weight of the rows in each cell of a grid. `edges` has those of each dimension in turn.
- func: jittensor::tally_points(Tensor self, Tensor edges, int[] bins, Tensor? weights) -> Tensor
  dispatch:
    CPU, CUDA: tallies.tally_points
    Meta: meta.tally_points

# The covariance matrix of variables in rows, whose observations are the columns.
# `fweights` says how often each observation was made, and `aweights` how much it matters.
- func: cov(Tensor self, *, int correction=1, Tensor? fweights=None, Tensor? aweights=None) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: covariance.cov

# The matrix of Pearson's correlation coefficients of variables in rows, whose observations are the columns.
- func: corrcoef(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: covariance.corrcoef

# The differences of neighbours along a dimension, taken `n` times, after joining `prepend` and `append` on.
- func: diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: calculus.diff

- func: diff.out(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None, *, Tensor(a!) out) -> Tensor(a!)
  variants: function

# The derivative along each dimension, or one, of evenly spaced samples, by central differences.
# At the ends the differences are one-sided, of order `edge_order`.
- func: gradient.scalarint(Tensor self, *, Scalar? spacing=None, int? dim=None, int edge_order=1) -> Tensor[]
  variants: function
  dispatch:
    CompositeImplicitAutograd: calculus.gradient

# The same, along some dimensions.
- func: gradient.scalararray(Tensor self, *, Scalar spacing, int[] dim, int edge_order=1) -> Tensor[]
  variants: function
  dispatch:
    CompositeImplicitAutograd: calculus.gradient

# The same, along some dimensions with a spacing of 1.
- func: gradient.array(Tensor self, *, int[] dim, int edge_order=1) -> Tensor[]
  variants: function
  dispatch:
    CompositeImplicitAutograd: calculus.unit_gradient

# The same, with a spacing for each dimension.
- func: gradient.scalarrayint(Tensor self, *, Scalar[] spacing, int? dim=None, int edge_order=1) -> Tensor[]
  variants: function
  dispatch:
    CompositeImplicitAutograd: calculus.gradient

# The same, with a spacing for each of some dimensions.
- func: gradient.scalarrayarray(Tensor self, *, Scalar[] spacing, int[] dim, int edge_order=1) -> Tensor[]
  variants: function
  dispatch:
    CompositeImplicitAutograd: calculus.gradient

# The same, with the samples' coordinates in each dimension.
- func: gradient.tensorarrayint(Tensor self, *, Tensor[] spacing, int? dim=None, int edge_order=1) -> Tensor[]
  variants: function
  dispatch:
    CompositeImplicitAutograd: calculus.gradient

# The same, with the samples' coordinates in each of some dimensions.
- func: gradient.tensorarray(Tensor self, *, Tensor[] spacing, int[] dim, int edge_order=1) -> Tensor[]
  variants: function
  dispatch:
    CompositeImplicitAutograd: calculus.gradient

# The integral along a dimension of samples at the coordinates `x`, by the trapezoidal rule.
- func: trapezoid.x(Tensor y, Tensor x, *, int dim=-1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: calculus.trapezoid

# The same, of samples that are `dx` apart.
- func: trapezoid.dx(Tensor y, *, Scalar dx=1, int dim=-1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: calculus.even_trapezoid

# Another name for `trapezoid`.
- func: trapz.x(Tensor y, Tensor x, *, int dim=-1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: aten.trapezoid.x

# Another name for `trapezoid`.
- func: trapz.dx(Tensor y, *, float dx=1, int dim=-1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: calculus.even_trapezoid

# The integrals along a dimension from the first sample to each later one, by the trapezoidal rule.
- func: cumulative_trapezoid.x(Tensor y, Tensor x, *, int dim=-1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: calculus.cumulative_trapezoid

# The same, of samples that are `dx` apart.
- func: cumulative_trapezoid.dx(Tensor y, *, Scalar dx=1, int dim=-1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: calculus.cumulative_trapezoid
