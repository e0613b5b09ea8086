# The Cholesky factor, and the order of the first leading minor that is not positive definite, or 0. It raises only with
# `check_errors`.
- func: linalg_cholesky_ex(Tensor self, *, bool upper=False, bool check_errors=False) -> (Tensor L, Tensor info)
  python_module: linalg
  dispatch:
    CPU, CUDA: triangular.cholesky_ex
    Meta: meta.cholesky_ex
  autogen: linalg_cholesky_ex.L

# The lower triangular L with `L @ L.mH` equal to a Hermitian positive-definite matrix. With `upper`, it gives `L.mH`.
# Only that triangle of the input is read.
- func: linalg_cholesky(Tensor self, *, bool upper=False) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: solvers.linalg_cholesky
  autogen: linalg_cholesky.out

# The Cholesky factor of a Hermitian positive-definite matrix, as `linalg.cholesky` gives it.
- func: cholesky(Tensor self, bool upper=False) -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: solvers.linalg_cholesky
  autogen: cholesky.out

# The solution X of `A @ X = self`, where `input2` is the Cholesky factor of A.
- func: cholesky_solve(Tensor self, Tensor input2, bool upper=False) -> Tensor
  variants: method, function
  dispatch:
    CompositeExplicitAutograd: solvers.cholesky_solve
  autogen: cholesky_solve.out

# The inverse of the matrix whose Cholesky factor is given.
- func: cholesky_inverse(Tensor self, bool upper=False) -> Tensor
  variants: method, function
  dispatch:
    CPU, CUDA: triangular.cholesky_inverse
    Meta: meta.cholesky_inverse
  autogen: cholesky_inverse.out

# The solution X of `self @ X = B` for a triangular matrix, or of `X @ self = B` if not `left`. The other triangle is
# not read, nor with `unitriangular` the diagonal.
- func: linalg_solve_triangular(Tensor self, Tensor B, *, bool upper, bool left=True, bool unitriangular=False) -> Tensor
  python_module: linalg
  dispatch:
    CPU, CUDA: triangular.solve_triangular
    Meta: meta.solve_triangular
  autogen: linalg_solve_triangular.out

# The solution X of `A @ X = self` for a triangular A or its transpose, and a copy of A.
- func: triangular_solve(Tensor self, Tensor A, bool upper=True, bool transpose=False, bool unitriangular=False) -> (Tensor solution, Tensor cloned_coefficient)
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: solvers.triangular_solve

- func: triangular_solve.X(Tensor self, Tensor A, bool upper=True, bool transpose=False, bool unitriangular=False, *, Tensor(a!) X, Tensor(b!) M) -> (Tensor(a!) solution, Tensor(b!) cloned_coefficient)
