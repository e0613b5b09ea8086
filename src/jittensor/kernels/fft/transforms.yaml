# The transform of complex numbers over some dimensions. `normalization` divides by 1 (0), the root of n (1) or n (2).
- func: _fft_c2c(Tensor self, SymInt[] dim, int normalization, bool forward) -> Tensor
  dispatch:
    CPU, CUDA: host.c2c
    Meta: meta.c2c
  autogen: _fft_c2c.out

# The forward transform of real numbers. If `onesided`, the last of `dim` keeps only its non-negative frequencies.
- func: _fft_r2c(Tensor self, int[] dim, int normalization, bool onesided) -> Tensor
  dispatch:
    CPU, CUDA: host.r2c
    Meta: meta.r2c
  autogen: _fft_r2c.out
  tags: core

# The inverse transform of a one-sided spectrum, to real numbers.
- func: _fft_c2r(Tensor self, int[] dim, int normalization, SymInt last_dim_size) -> Tensor
  dispatch:
    CPU, CUDA: host.c2r
    Meta: meta.c2r
  autogen: _fft_c2r.out
  tags: core

# The discrete Fourier transform along a dimension, which is first cropped or padded with zeros to `n` points.
# `norm` says what is divided by n: the "backward" transform (the default), the "forward" one, or with "ortho" each by its root.
- func: fft_fft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.fft
  autogen: fft_fft.out

# `fft` over two dimensions, with the sizes `s`.
- func: fft_fft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2,-1], str? norm=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.fftn
  autogen: fft_fft2.out

# `fft` over several dimensions: by default the last `len(s)`, or all.
- func: fft_fftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.fftn
  autogen: fft_fftn.out

# The inverse of `fft`.
- func: fft_ifft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.ifft
  autogen: fft_ifft.out

# `ifft` over two dimensions, with the sizes `s`.
- func: fft_ifft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2,-1], str? norm=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.ifftn
  autogen: fft_ifft2.out

# `ifft` over several dimensions: by default the last `len(s)`, or all.
- func: fft_ifftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.ifftn
  autogen: fft_ifftn.out

# The `fft` of real numbers, with only the `n // 2 + 1` non-negative frequencies.
- func: fft_rfft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.rfft
  autogen: fft_rfft.out

# `rfft` over two dimensions, with the sizes `s`. Only the last of them is one-sided.
- func: fft_rfft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2,-1], str? norm=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.rfftn
  autogen: fft_rfft2.out

# `rfft` over several dimensions: by default the last `len(s)`, or all. Only the last of them is one-sided.
- func: fft_rfftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.rfftn
  autogen: fft_rfftn.out

# The inverse of `rfft`: `n` real numbers, by default `2 * (frequencies - 1)`.
- func: fft_irfft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.irfft
  autogen: fft_irfft.out

# `irfft` over two dimensions, with the sizes `s`. Only the last of them is one-sided.
- func: fft_irfft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2,-1], str? norm=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.irfftn
  autogen: fft_irfft2.out

# `irfft` over several dimensions: by default the last `len(s)`, or all. Only the last of them is one-sided.
- func: fft_irfftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.irfftn
  autogen: fft_irfftn.out

# The `fft` of a Hermitian signal, given by its first half: `n` real numbers, by default `2 * (points - 1)`.
- func: fft_hfft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.hfft
  autogen: fft_hfft.out

# `hfft` over two dimensions, with the sizes `s`. Only the last of them is one-sided.
- func: fft_hfft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2,-1], str? norm=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.hfftn
  autogen: fft_hfft2.out

# `hfft` over several dimensions: by default the last `len(s)`, or all. Only the last of them is one-sided.
- func: fft_hfftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.hfftn
  autogen: fft_hfftn.out

# The inverse of `hfft`: the first half of a Hermitian signal.
- func: fft_ihfft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.ihfft
  autogen: fft_ihfft.out

# `ihfft` over two dimensions, with the sizes `s`. Only the last of them is one-sided.
- func: fft_ihfft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2,-1], str? norm=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.ihfftn
  autogen: fft_ihfft2.out

# `ihfft` over several dimensions: by default the last `len(s)`, or all. Only the last of them is one-sided.
- func: fft_ihfftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.ihfftn
  autogen: fft_ihfftn.out

# The frequency of each result of `fft`, for `n` samples that are `d` apart.
- func: fft_fftfreq(int n, float d=1.0, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.fftfreq
  autogen: fft_fftfreq.out

# The frequency of each result of `rfft`, for `n` samples that are `d` apart.
- func: fft_rfftfreq(int n, float d=1.0, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.rfftfreq
  autogen: fft_rfftfreq.out

# A copy with the zero frequency rolled to the middle of some dimensions, by default all.
- func: fft_fftshift(Tensor self, int[1]? dim=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.fftshift

# The inverse of `fftshift`.
- func: fft_ifftshift(Tensor self, int[1]? dim=None) -> Tensor
  python_module: fft
  dispatch:
    CompositeImplicitAutograd: composite.ifftshift
