# The logarithm of the absolute value of the gamma function.
- func: lgamma(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: planners.lgamma
  autogen: lgamma_, lgamma.out
  tags: pointwise

# The derivative of `lgamma`.
- func: digamma(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: planners.digamma
  autogen: digamma_, digamma.out
  tags: pointwise

# The derivative of order `n` of `digamma`.
- func: polygamma(int n, Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: planners.polygamma
  autogen: polygamma.out
  tags: pointwise

# `polygamma`, in place.
- func: polygamma_(Tensor(a!) self, int n) -> Tensor(a!)
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.polygamma_

# The logarithm of the multivariate gamma function in `p` dimensions. It is meant for elements above (p - 1) / 2.
- func: mvlgamma(Tensor self, int p) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: planners.mvlgamma
  autogen: mvlgamma_, mvlgamma.out
  tags: pointwise

# The regularised lower incomplete gamma function of the shape `self` at `other`. Only `other` has a gradient.
- func: igamma(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: planners.igamma
  autogen: igamma_, igamma.out
  tags: pointwise

# The regularised upper incomplete gamma function, 1 - igamma(self, other).
- func: igammac(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: planners.igammac
  autogen: igammac_, igammac.out
  tags: pointwise

# The density at `other` of the gamma distribution with the shape `self`.
- func: jittensor::gamma_density(Tensor self, Tensor other) -> Tensor
  dispatch:
    CPU, CUDA, Meta: planners.gamma_density
  tags: pointwise

# Hurwitz's zeta function, the sum of (other + k)^-self over all k from 0. Only `other` has a gradient.
- func: special_zeta(Tensor self, Tensor other) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.zeta
  autogen: special_zeta.out
  tags: pointwise

- func: special_zeta.self_scalar(Scalar self, Tensor other) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.zeta
  autogen: special_zeta.self_scalar_out
  tags: pointwise

- func: special_zeta.other_scalar(Tensor self, Scalar other) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.zeta
  autogen: special_zeta.other_scalar_out
  tags: pointwise

# Another name for `lgamma`.
- func: special_gammaln(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.lgamma
  autogen: special_gammaln.out

# Another name for `digamma`.
- func: special_digamma(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.digamma
  autogen: special_digamma.out

# Another name for `digamma`.
- func: special_psi(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.digamma
  autogen: special_psi.out

# Another name for `polygamma`.
- func: special_polygamma(int n, Tensor self) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.polygamma
  autogen: special_polygamma.out

# Another name for `mvlgamma`.
- func: special_multigammaln(Tensor self, int p) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.mvlgamma
  autogen: special_multigammaln.out

# Another name for `igamma`.
- func: special_gammainc(Tensor self, Tensor other) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.igamma
  autogen: special_gammainc.out

# Another name for `igammac`.
- func: special_gammaincc(Tensor self, Tensor other) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.igammac
  autogen: special_gammaincc.out
