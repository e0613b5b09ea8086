# The packed LU factorisation, its pivots, and the position from 1 of the first zero on the diagonal of U, or 0. It
# raises only with `check_errors`.
- func: linalg_lu_factor_ex(Tensor A, *, bool pivot=True, bool check_errors=False) -> (Tensor LU, Tensor pivots, Tensor info)
  python_module: linalg
  dispatch:
    CPU, CUDA: elimination.lu_factor_ex
    Meta: meta.lu_factor_ex

- func: linalg_lu_factor_ex.out(Tensor A, *, bool pivot=True, bool check_errors=False, Tensor(a!) LU, Tensor(b!) pivots, Tensor(c!) info) -> (Tensor(a!) LU, Tensor(b!) pivots, Tensor(c!) info)
  python_module: linalg

# The LU factorisation with partial pivoting, packed in one matrix, and its pivots. Row i was exchanged with row
# `pivots[i] - 1`.
- func: linalg_lu_factor(Tensor A, *, bool pivot=True) -> (Tensor LU, Tensor pivots)
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: solvers.lu_factor

- func: linalg_lu_factor.out(Tensor A, *, bool pivot=True, Tensor(a!) LU, Tensor(b!) pivots) -> (Tensor(a!) LU, Tensor(b!) pivots)
  python_module: linalg

# A permutation P, a unit lower triangular L and an upper triangular U with `P @ L @ U` equal to A.
- func: linalg_lu(Tensor A, *, bool pivot=True) -> (Tensor P, Tensor L, Tensor U)
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: solvers.lu

- func: linalg_lu.out(Tensor A, *, bool pivot=True, Tensor(a!) P, Tensor(b!) L, Tensor(c!) U) -> (Tensor(a!) P, Tensor(b!) L, Tensor(c!) U)
  python_module: linalg

# The matrices P, L and U of a packed LU factorisation. Those not asked for are empty.
- func: lu_unpack(Tensor LU_data, Tensor LU_pivots, bool unpack_data=True, bool unpack_pivots=True) -> (Tensor P, Tensor L, Tensor U)
  dispatch:
    CompositeImplicitAutograd: solvers.lu_unpack

- func: lu_unpack.out(Tensor LU_data, Tensor LU_pivots, bool unpack_data=True, bool unpack_pivots=True, *, Tensor(a!) P, Tensor(b!) L, Tensor(c!) U) -> (Tensor(a!) P, Tensor(b!) L, Tensor(c!) U)

# The solution X of `A @ X = B`, or of `X @ A = B` if not `left`, from the packed LU factorisation of A. With `adjoint`,
# `A.mH` takes the place of A.
- func: linalg_lu_solve(Tensor LU, Tensor pivots, Tensor B, *, bool left=True, bool adjoint=False) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: solvers.linalg_lu_solve
  autogen: linalg_lu_solve.out

# The solution X of `A @ X = self`, from the packed LU factorisation of A.
- func: lu_solve(Tensor self, Tensor LU_data, Tensor LU_pivots) -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: solvers.lu_solve
  autogen: lu_solve.out

# The matrices with the row exchanges of an LU factorisation made, or undone.
- func: jittensor::swap_rows(Tensor self, Tensor pivots, bool undoes) -> Tensor
  dispatch:
    CPU, CUDA: elimination.swap_rows
    Meta: meta.swap_rows

# The solution of `A @ X = B`, with the factorisation that its derivatives use again.
- func: jittensor::solve_square(Tensor A, Tensor B, bool check_errors) -> (Tensor result, Tensor LU, Tensor pivots, Tensor info)
  dispatch:
    CPU, CUDA: elimination.solve
    Meta: meta.solve

# The solution of a square system, as `linalg.solve` gives it, and a status that is positive for a singular matrix. It
# raises only with `check_errors`.
- func: linalg_solve_ex(Tensor A, Tensor B, *, bool left=True, bool check_errors=False) -> (Tensor result, Tensor info)
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: solvers.solve_ex

- func: linalg_solve_ex.out(Tensor A, Tensor B, *, bool left=True, bool check_errors=False, Tensor(a!) result, Tensor(b!) info) -> (Tensor(a!) result, Tensor(b!) info)
  python_module: linalg

# The solution X of `A @ X = B` for a square A, or of `X @ A = B` if not `left`. B holds vectors if it has one dimension
# or the shape `A.shape[:-1]`.
- func: linalg_solve(Tensor A, Tensor B, *, bool left=True) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: solvers.solve
  autogen: linalg_solve.out

# The inverse of a square matrix, and a status that is positive for a singular one. It raises only with `check_errors`.
- func: linalg_inv_ex(Tensor A, *, bool check_errors=False) -> (Tensor inverse, Tensor info)
  python_module: linalg
  dispatch:
    CPU, CUDA: elimination.inv_ex
    Meta: meta.inv_ex
  autogen: linalg_inv_ex.inverse

# The inverse of a square matrix.
- func: linalg_inv(Tensor A) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: solvers.inv
  autogen: linalg_inv.out

# The inverse of a square matrix, as `linalg.inv` gives it.
- func: inverse(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: solvers.inv
  autogen: inverse.out

# The inverse of a tensor under `tensordot` over `ind` dimensions.
- func: linalg_tensorinv(Tensor self, int ind=2) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: solvers.tensorinv
  autogen: linalg_tensorinv.out

# The X whose `tensordot` with `self`, over all the dimensions of X, is `other`. First `dims` of `self` are moved to its
# end.
- func: linalg_tensorsolve(Tensor self, Tensor other, int[]? dims=None) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: solvers.tensorsolve
  autogen: linalg_tensorsolve.out

# The determinant, with the factorisation that its derivatives use again.
- func: jittensor::factored_det(Tensor A) -> (Tensor result, Tensor LU, Tensor pivots)
  dispatch:
    CPU, CUDA: elimination.det
    Meta: meta.det

# The determinant of a square matrix.
- func: linalg_det(Tensor A) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: solvers.det
  autogen: linalg_det.out

# The determinant of a square matrix, as `linalg.det` gives it.
- func: det(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: solvers.det

# The determinant's sign and logarithm, with the factorisation that their derivatives use again.
- func: jittensor::factored_slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet, Tensor LU, Tensor pivots)
  dispatch:
    CPU, CUDA: elimination.slogdet
    Meta: meta.slogdet

# The sign of the determinant and the logarithm of its magnitude, which cannot overflow. A singular matrix gives 0 and
# -inf.
- func: linalg_slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet)
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: solvers.slogdet

- func: linalg_slogdet.out(Tensor A, *, Tensor(a!) sign, Tensor(b!) logabsdet) -> (Tensor(a!) sign, Tensor(b!) logabsdet)
  python_module: linalg

# The sign of the determinant and the logarithm of its magnitude, as `linalg.slogdet` gives them.
- func: slogdet(Tensor self) -> (Tensor sign, Tensor logabsdet)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: solvers.slogdet

- func: slogdet.out(Tensor self, *, Tensor(a!) sign, Tensor(b!) logabsdet) -> (Tensor(a!) sign, Tensor(b!) logabsdet)

# The logarithm of the determinant. It is NaN where a real determinant is negative.
- func: logdet(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: solvers.logdet

# The packed LDL factorisation, its pivots, and the position from 1 of the first zero on the diagonal of D, or 0. It
# raises only with `check_errors`.
- func: linalg_ldl_factor_ex(Tensor self, *, bool hermitian=False, bool check_errors=False) -> (Tensor LD, Tensor pivots, Tensor info)
  python_module: linalg
  dispatch:
    CPU, CUDA: elimination.ldl_factor_ex
    Meta: meta.ldl_factor_ex

- func: linalg_ldl_factor_ex.out(Tensor self, *, bool hermitian=False, bool check_errors=False, Tensor(a!) LD, Tensor(b!) pivots, Tensor(c!) info) -> (Tensor(a!) LD, Tensor(b!) pivots, Tensor(c!) info)
  python_module: linalg

# The LDL factorisation of a symmetric or Hermitian matrix and its pivots, packed as by LAPACK's `sytrf`. Only the lower
# triangle is read.
- func: linalg_ldl_factor(Tensor self, *, bool hermitian=False) -> (Tensor LD, Tensor pivots)
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: solvers.ldl_factor

- func: linalg_ldl_factor.out(Tensor self, *, bool hermitian=False, Tensor(a!) LD, Tensor(b!) pivots) -> (Tensor(a!) LD, Tensor(b!) pivots)
  python_module: linalg

# The solution X of `A @ X = B`, from the packed LDL factorisation of A.
- func: linalg_ldl_solve(Tensor LD, Tensor pivots, Tensor B, *, bool hermitian=False) -> Tensor
  python_module: linalg
  dispatch:
    CPU, CUDA: elimination.ldl_solve
    Meta: meta.ldl_solve
  autogen: linalg_ldl_solve.out
