# The Chebyshev polynomial of the first kind and degree `n`.
- func: special_chebyshev_polynomial_t(Tensor x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.chebyshev_t
  autogen: special_chebyshev_polynomial_t.out
  tags: pointwise

- func: special_chebyshev_polynomial_t.x_scalar(Scalar x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.chebyshev_t
  autogen: special_chebyshev_polynomial_t.x_scalar_out
  tags: pointwise

- func: special_chebyshev_polynomial_t.n_scalar(Tensor x, Scalar n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.chebyshev_t
  autogen: special_chebyshev_polynomial_t.n_scalar_out
  tags: pointwise

# The Chebyshev polynomial of the second kind and degree `n`.
- func: special_chebyshev_polynomial_u(Tensor x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.chebyshev_u
  autogen: special_chebyshev_polynomial_u.out
  tags: pointwise

- func: special_chebyshev_polynomial_u.x_scalar(Scalar x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.chebyshev_u
  autogen: special_chebyshev_polynomial_u.x_scalar_out
  tags: pointwise

- func: special_chebyshev_polynomial_u.n_scalar(Tensor x, Scalar n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.chebyshev_u
  autogen: special_chebyshev_polynomial_u.n_scalar_out
  tags: pointwise

# The Chebyshev polynomial of the third kind and degree `n`.
- func: special_chebyshev_polynomial_v(Tensor x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.chebyshev_v
  autogen: special_chebyshev_polynomial_v.out
  tags: pointwise

- func: special_chebyshev_polynomial_v.x_scalar(Scalar x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.chebyshev_v
  autogen: special_chebyshev_polynomial_v.x_scalar_out
  tags: pointwise

- func: special_chebyshev_polynomial_v.n_scalar(Tensor x, Scalar n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.chebyshev_v
  autogen: special_chebyshev_polynomial_v.n_scalar_out
  tags: pointwise

# The Chebyshev polynomial of the fourth kind and degree `n`.
- func: special_chebyshev_polynomial_w(Tensor x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.chebyshev_w
  autogen: special_chebyshev_polynomial_w.out
  tags: pointwise

- func: special_chebyshev_polynomial_w.x_scalar(Scalar x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.chebyshev_w
  autogen: special_chebyshev_polynomial_w.x_scalar_out
  tags: pointwise

- func: special_chebyshev_polynomial_w.n_scalar(Tensor x, Scalar n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.chebyshev_w
  autogen: special_chebyshev_polynomial_w.n_scalar_out
  tags: pointwise

# The Chebyshev polynomial of the first kind and degree `n`, at 2 x - 1.
- func: special_shifted_chebyshev_polynomial_t(Tensor x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.shifted_chebyshev_t
  autogen: special_shifted_chebyshev_polynomial_t.out
  tags: pointwise

- func: special_shifted_chebyshev_polynomial_t.x_scalar(Scalar x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.shifted_chebyshev_t
  autogen: special_shifted_chebyshev_polynomial_t.x_scalar_out
  tags: pointwise

- func: special_shifted_chebyshev_polynomial_t.n_scalar(Tensor x, Scalar n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.shifted_chebyshev_t
  autogen: special_shifted_chebyshev_polynomial_t.n_scalar_out
  tags: pointwise

# The Chebyshev polynomial of the second kind and degree `n`, at 2 x - 1.
- func: special_shifted_chebyshev_polynomial_u(Tensor x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.shifted_chebyshev_u
  autogen: special_shifted_chebyshev_polynomial_u.out
  tags: pointwise

- func: special_shifted_chebyshev_polynomial_u.x_scalar(Scalar x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.shifted_chebyshev_u
  autogen: special_shifted_chebyshev_polynomial_u.x_scalar_out
  tags: pointwise

- func: special_shifted_chebyshev_polynomial_u.n_scalar(Tensor x, Scalar n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.shifted_chebyshev_u
  autogen: special_shifted_chebyshev_polynomial_u.n_scalar_out
  tags: pointwise

# The Chebyshev polynomial of the third kind and degree `n`, at 2 x - 1.
- func: special_shifted_chebyshev_polynomial_v(Tensor x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.shifted_chebyshev_v
  autogen: special_shifted_chebyshev_polynomial_v.out
  tags: pointwise

- func: special_shifted_chebyshev_polynomial_v.x_scalar(Scalar x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.shifted_chebyshev_v
  autogen: special_shifted_chebyshev_polynomial_v.x_scalar_out
  tags: pointwise

- func: special_shifted_chebyshev_polynomial_v.n_scalar(Tensor x, Scalar n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.shifted_chebyshev_v
  autogen: special_shifted_chebyshev_polynomial_v.n_scalar_out
  tags: pointwise

# The Chebyshev polynomial of the fourth kind and degree `n`, at 2 x - 1.
- func: special_shifted_chebyshev_polynomial_w(Tensor x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.shifted_chebyshev_w
  autogen: special_shifted_chebyshev_polynomial_w.out
  tags: pointwise

- func: special_shifted_chebyshev_polynomial_w.x_scalar(Scalar x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.shifted_chebyshev_w
  autogen: special_shifted_chebyshev_polynomial_w.x_scalar_out
  tags: pointwise

- func: special_shifted_chebyshev_polynomial_w.n_scalar(Tensor x, Scalar n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.shifted_chebyshev_w
  autogen: special_shifted_chebyshev_polynomial_w.n_scalar_out
  tags: pointwise

# The physicists' Hermite polynomial of degree `n`. A degree above 1,024 gives NaN.
- func: special_hermite_polynomial_h(Tensor x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.hermite_h
  autogen: special_hermite_polynomial_h.out
  tags: pointwise

- func: special_hermite_polynomial_h.x_scalar(Scalar x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.hermite_h
  autogen: special_hermite_polynomial_h.x_scalar_out
  tags: pointwise

- func: special_hermite_polynomial_h.n_scalar(Tensor x, Scalar n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.hermite_h
  autogen: special_hermite_polynomial_h.n_scalar_out
  tags: pointwise

# The probabilists' Hermite polynomial of degree `n`. A degree above 1,024 gives NaN.
- func: special_hermite_polynomial_he(Tensor x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.hermite_he
  autogen: special_hermite_polynomial_he.out
  tags: pointwise

- func: special_hermite_polynomial_he.x_scalar(Scalar x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.hermite_he
  autogen: special_hermite_polynomial_he.x_scalar_out
  tags: pointwise

- func: special_hermite_polynomial_he.n_scalar(Tensor x, Scalar n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.hermite_he
  autogen: special_hermite_polynomial_he.n_scalar_out
  tags: pointwise

# The Laguerre polynomial of degree `n`. A degree above 2^24 gives NaN.
- func: special_laguerre_polynomial_l(Tensor x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.laguerre_l
  autogen: special_laguerre_polynomial_l.out
  tags: pointwise

- func: special_laguerre_polynomial_l.x_scalar(Scalar x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.laguerre_l
  autogen: special_laguerre_polynomial_l.x_scalar_out
  tags: pointwise

- func: special_laguerre_polynomial_l.n_scalar(Tensor x, Scalar n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.laguerre_l
  autogen: special_laguerre_polynomial_l.n_scalar_out
  tags: pointwise

# The Legendre polynomial of degree `n`. A degree above 2^24 gives NaN.
- func: special_legendre_polynomial_p(Tensor x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.legendre_p
  autogen: special_legendre_polynomial_p.out
  tags: pointwise

- func: special_legendre_polynomial_p.x_scalar(Scalar x, Tensor n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.legendre_p
  autogen: special_legendre_polynomial_p.x_scalar_out
  tags: pointwise

- func: special_legendre_polynomial_p.n_scalar(Tensor x, Scalar n) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.legendre_p
  autogen: special_legendre_polynomial_p.n_scalar_out
  tags: pointwise
