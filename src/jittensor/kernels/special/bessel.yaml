# The modified Bessel function of the first kind and order 0.
- func: i0(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: planners.i0
  autogen: i0.out
  tags: pointwise

- func: i0_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# Another name for `i0`.
- func: special_i0(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.i0
  autogen: special_i0.out

# The modified Bessel function of the first kind and order 1.
- func: special_i1(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.i1
  autogen: special_i1.out
  tags: pointwise

# The modified Bessel function of the first kind and order 0, times exp(-|x|).
- func: special_i0e(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.i0e
  autogen: special_i0e.out
  tags: pointwise

# The modified Bessel function of the first kind and order 0, without a gradient.
- func: special_modified_bessel_i0(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.i0
  autogen: special_modified_bessel_i0.out
  tags: pointwise

# The modified Bessel function of the second kind and order 0.
- func: special_modified_bessel_k0(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.k0
  autogen: special_modified_bessel_k0.out
  tags: pointwise

# The modified Bessel function of the second kind and order 0, times exp(x).
- func: special_scaled_modified_bessel_k0(Tensor x) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.k0e
  autogen: special_scaled_modified_bessel_k0.out
  tags: pointwise

# The Bessel function of the first kind and order 0.
- func: special_bessel_j0(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.j0
  autogen: special_bessel_j0.out
  tags: pointwise

# The Bessel function of the second kind and order 0.
- func: special_bessel_y0(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.y0
  autogen: special_bessel_y0.out
  tags: pointwise

# The modified Bessel function of the first kind and order 1, times exp(-|x|).
- func: special_i1e(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.i1e
  autogen: special_i1e.out
  tags: pointwise

# The modified Bessel function of the first kind and order 1, without a gradient.
- func: special_modified_bessel_i1(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.i1
  autogen: special_modified_bessel_i1.out
  tags: pointwise

# The modified Bessel function of the second kind and order 1.
- func: special_modified_bessel_k1(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.k1
  autogen: special_modified_bessel_k1.out
  tags: pointwise

# The modified Bessel function of the second kind and order 1, times exp(x).
- func: special_scaled_modified_bessel_k1(Tensor x) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.k1e
  autogen: special_scaled_modified_bessel_k1.out
  tags: pointwise

# The Bessel function of the first kind and order 1.
- func: special_bessel_j1(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.j1
  autogen: special_bessel_j1.out
  tags: pointwise

# The Bessel function of the second kind and order 1.
- func: special_bessel_y1(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.y1
  autogen: special_bessel_y1.out
  tags: pointwise

# The spherical Bessel function of the first kind and order 0, sin(x) / x.
- func: special_spherical_bessel_j0(Tensor x) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.spherical_j0
  autogen: special_spherical_bessel_j0.out
  tags: pointwise

# Airy's function Ai.
- func: special_airy_ai(Tensor x) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.airy_ai
  autogen: special_airy_ai.out
  tags: pointwise
