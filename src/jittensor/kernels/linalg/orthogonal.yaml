# A matrix Q with orthonormal columns and an upper triangular R whose product is A. The mode 'complete' makes Q square,
# and 'r' leaves it empty.
- func: linalg_qr(Tensor A, str mode='reduced') -> (Tensor Q, Tensor R)
  python_module: linalg
  dispatch:
    CPU, CUDA: orthogonal.qr
    Meta: meta.qr

- func: linalg_qr.out(Tensor A, str mode='reduced', *, Tensor(a!) Q, Tensor(b!) R) -> (Tensor(a!) Q, Tensor(b!) R)
  python_module: linalg

# The QR factorisation, as `linalg.qr` gives it. Without `some`, Q is square.
- func: qr(Tensor self, bool some=True) -> (Tensor Q, Tensor R)
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: composite.qr
  autogen: qr.Q

# The QR factorisation in packed form: R above Householder vectors, and the scale of each reflection.
- func: geqrf(Tensor self) -> (Tensor a, Tensor tau)
  variants: method, function
  dispatch:
    CPU, CUDA: orthogonal.geqrf
    Meta: meta.geqrf
  autogen: geqrf.a

# The first columns of the product of the Householder reflections that `geqrf` gives.
- func: linalg_householder_product(Tensor input, Tensor tau) -> Tensor
  python_module: linalg
  dispatch:
    CPU, CUDA: orthogonal.householder_product
    Meta: meta.householder_product
  autogen: linalg_householder_product.out

# The first columns of a product of Householder reflections, as `linalg.householder_product` gives them.
- func: orgqr(Tensor self, Tensor input2) -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: aten.linalg_householder_product
  autogen: orgqr.out

# The product of Householder reflections, or its adjoint, times `other`.
- func: jittensor::reflect(Tensor input, Tensor tau, Tensor other, bool adjoint) -> Tensor
  dispatch:
    CPU, CUDA: orthogonal.reflect
    Meta: meta.reflect

# The product of `input3` with the Q that `geqrf` packed in `self` and `input2`. Q is on the `left` or the right, and
# `transpose` takes its adjoint.
- func: ormqr(Tensor self, Tensor input2, Tensor input3, bool left=True, bool transpose=False) -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: composite.ormqr
  autogen: ormqr.out

# The least-squares solution, and what the driver learns of the matrix, for each index of the broadcast batch.
- func: jittensor::least_squares(Tensor A, Tensor B, float rcond, str driver) -> (Tensor solution, Tensor rank, Tensor singular_values)
  dispatch:
    CPU, CUDA: orthogonal.least_squares
    Meta: meta.least_squares

# The X of least norm that minimises the norm of `self @ X - b`, with the squared residuals, the rank and the singular
# values. Those that the driver does not find are empty. The driver 'gels' needs full rank; 'gelsy', 'gelsd' and 'gelss'
# do not.
- func: linalg_lstsq(Tensor self, Tensor b, float? rcond=None, *, str? driver=None) -> (Tensor solution, Tensor residuals, Tensor rank, Tensor singular_values)
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: composite.lstsq

- func: linalg_lstsq.out(Tensor self, Tensor b, float? rcond=None, *, str? driver=None, Tensor(a!) solution, Tensor(b!) residuals, Tensor(c!) rank, Tensor(d!) singular_values) -> (Tensor(a!) solution, Tensor(b!) residuals, Tensor(c!) rank, Tensor(d!) singular_values)
  python_module: linalg
