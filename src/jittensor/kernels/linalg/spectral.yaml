# The singular value decomposition: `U @ diag(S) @ Vh` is A, and S descends. Without `full_matrices`, U and Vh have only
# one vector for each value.
- func: linalg_svd(Tensor A, bool full_matrices=True, *, str? driver=None) -> (Tensor U, Tensor S, Tensor Vh)
  python_module: linalg
  dispatch:
    CPU, CUDA: spectral.svd
    Meta: meta.svd
  autogen: linalg_svd.U

# The singular value decomposition as U, S and V, which is the adjoint of the Vh of `linalg.svd`. Without `compute_uv`,
# U and V are zeros.
- func: svd(Tensor self, bool some=True, bool compute_uv=True) -> (Tensor U, Tensor S, Tensor V)
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: composite.svd
  autogen: svd.U

# The singular values, found without their vectors.
- func: jittensor::singular_values(Tensor A) -> Tensor
  dispatch:
    CPU, CUDA: spectral.singular_values
    Meta: meta.singular_values

# The singular values, in descending order.
- func: linalg_svdvals(Tensor A, *, str? driver=None) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: composite.svdvals
  autogen: linalg_svdvals.out

# The eigenvalues of a Hermitian matrix in ascending order, and orthonormal eigenvectors as columns. Only the triangle
# that `UPLO` names is read.
- func: linalg_eigh(Tensor self, str UPLO="L") -> (Tensor eigenvalues, Tensor eigenvectors)
  python_module: linalg
  dispatch:
    CPU, CUDA: spectral.eigh
    Meta: meta.eigh

- func: linalg_eigh.eigvals(Tensor self, str UPLO="L", *, Tensor(a!) eigvals, Tensor(b!) eigvecs) -> (Tensor(a!) eigenvalues, Tensor(b!) eigenvectors)
  python_module: linalg

# The eigenvalues of a Hermitian matrix, found without their vectors.
- func: jittensor::hermitian_eigenvalues(Tensor self, str UPLO) -> Tensor
  dispatch:
    CPU, CUDA: spectral.eigh
    Meta: meta.hermitian_eigenvalues

# The eigenvalues of a Hermitian matrix, in ascending order. Only the triangle that `UPLO` names is read.
- func: linalg_eigvalsh(Tensor self, str UPLO="L") -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: composite.eigvalsh
  autogen: linalg_eigvalsh.out

# The complex eigenvalues of a square matrix, in no set order, and eigenvectors of norm 1 as columns.
- func: linalg_eig(Tensor self) -> (Tensor eigenvalues, Tensor eigenvectors)
  python_module: linalg
  dispatch:
    CPU, CUDA: spectral.eig
    Meta: meta.eig

- func: linalg_eig.out(Tensor self, *, Tensor(a!) eigenvalues, Tensor(b!) eigenvectors) -> (Tensor(a!) eigenvalues, Tensor(b!) eigenvectors)
  python_module: linalg

# The eigenvalues of a square matrix, found without their vectors.
- func: _linalg_eigvals(Tensor self) -> Tensor
  python_module: linalg
  dispatch:
    CPU, CUDA: spectral.eig
    Meta: meta.eigenvalues

# The complex eigenvalues of a square matrix, in no set order.
- func: linalg_eigvals(Tensor self) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: composite.eigvals
  autogen: linalg_eigvals.out

# The numerical rank of a matrix. Singular values count if they exceed both `atol` and `rtol` times the largest. Unless
# `atol` is positive, `rtol` defaults to the dtype's epsilon times the longer side.
- func: linalg_matrix_rank.atol_rtol_tensor(Tensor input, *, Tensor? atol=None, Tensor? rtol=None, bool hermitian=False) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: composite.matrix_rank
  autogen: linalg_matrix_rank.atol_rtol_tensor_out

- func: linalg_matrix_rank.atol_rtol_float(Tensor self, *, float? atol=None, float? rtol=None, bool hermitian=False) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: composite.matrix_rank
  autogen: linalg_matrix_rank.atol_rtol_float_out

- func: linalg_matrix_rank.tol_tensor(Tensor input, Tensor tol, bool hermitian=False) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: composite.matrix_rank_above
  autogen: linalg_matrix_rank.out_tol_tensor

- func: linalg_matrix_rank(Tensor self, float tol, bool hermitian=False) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: composite.matrix_rank_above
  autogen: linalg_matrix_rank.out

# The Moore-Penrose pseudoinverse of a matrix. Singular values count if they exceed both `atol` and `rtol` times the
# largest. Unless `atol` is positive, `rtol` defaults to the dtype's epsilon times the longer side.
- func: linalg_pinv.atol_rtol_tensor(Tensor self, *, Tensor? atol=None, Tensor? rtol=None, bool hermitian=False) -> Tensor
  python_module: linalg
  dispatch:
    CompositeExplicitAutograd: composite.pinv
  autogen: linalg_pinv.atol_rtol_tensor_out

- func: linalg_pinv.atol_rtol_float(Tensor self, *, float? atol=None, float? rtol=None, bool hermitian=False) -> Tensor
  python_module: linalg
  dispatch:
    CompositeExplicitAutograd: composite.pinv
  autogen: linalg_pinv.atol_rtol_float_out

- func: linalg_pinv.rcond_tensor(Tensor self, Tensor rcond, bool hermitian=False) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: composite.pinv_relative
  autogen: linalg_pinv.out_rcond_tensor

- func: linalg_pinv(Tensor self, float rcond, bool hermitian=False) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: composite.pinv_relative
  autogen: linalg_pinv.out

# The Moore-Penrose pseudoinverse, in which singular values of up to `rcond` times the largest count as 0.
- func: pinverse(Tensor self, float rcond=1e-15) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.pinv_relative

# The condition number of a matrix: its norm of order `p`, by default 2, times that of its inverse.
- func: linalg_cond(Tensor self, Scalar? p=None) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: composite.cond
  autogen: linalg_cond.out

- func: linalg_cond.p_str(Tensor self, str p) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: composite.cond
  autogen: linalg_cond.p_str_out
