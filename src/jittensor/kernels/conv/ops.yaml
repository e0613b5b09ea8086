# A convolution or transposed convolution of a batch, in one to three dimensions.
- func: convolution(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups) -> Tensor
  dispatch:
    CPU: cpu.convolution
    CUDA: cuda.convolution
    Meta: meta.convolution
  autogen: convolution.out
  tags: core

# The gradients of a convolution's input, weight and bias; None for those that the mask leaves out.
- func: convolution_backward(Tensor grad_output, Tensor input, Tensor weight, SymInt[]? bias_sizes, SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups, bool[3] output_mask) -> (Tensor, Tensor, Tensor)
  dispatch:
    CPU: cpu.convolution_backward
    CUDA: cuda.convolution_backward
    Meta: meta.convolution_backward
  autogen: convolution_backward.out
  tags: core

# Slides filters over signals, without flipping them. The batch dimension is optional.
- func: conv1d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[1] stride=1, SymInt[1] padding=0, SymInt[1] dilation=1, SymInt groups=1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.conv1d

# The padding is "valid" for none, or "same" to keep the input's size.
- func: conv1d.padding(Tensor input, Tensor weight, Tensor? bias=None, SymInt[1] stride=1, str padding="valid", SymInt[1] dilation=1, SymInt groups=1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.conv1d_padding

# Slides filters over images, without flipping them. The batch dimension is optional.
- func: conv2d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[2] stride=1, SymInt[2] padding=0, SymInt[2] dilation=1, SymInt groups=1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.conv2d

# The padding is "valid" for none, or "same" to keep the input's size.
- func: conv2d.padding(Tensor input, Tensor weight, Tensor? bias=None, SymInt[2] stride=1, str padding="valid", SymInt[2] dilation=1, SymInt groups=1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.conv2d_padding

# Slides filters over volumes, without flipping them. The batch dimension is optional.
- func: conv3d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[3] stride=1, SymInt[3] padding=0, SymInt[3] dilation=1, SymInt groups=1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.conv3d

# The padding is "valid" for none, or "same" to keep the input's size.
- func: conv3d.padding(Tensor input, Tensor weight, Tensor? bias=None, SymInt[3] stride=1, str padding="valid", SymInt[3] dilation=1, SymInt groups=1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.conv3d_padding

# The transpose of `conv1d`: each input element adds a scaled filter to the output.
- func: conv_transpose1d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[1] stride=1, SymInt[1] padding=0, SymInt[1] output_padding=0, SymInt groups=1, SymInt[1] dilation=1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.conv_transpose1d

# The transpose of `conv2d`: each input element adds a scaled filter to the output.
- func: conv_transpose2d.input(Tensor input, Tensor weight, Tensor? bias=None, SymInt[2] stride=1, SymInt[2] padding=0, SymInt[2] output_padding=0, SymInt groups=1, SymInt[2] dilation=1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.conv_transpose2d

# The transpose of `conv3d`: each input element adds a scaled filter to the output.
- func: conv_transpose3d.input(Tensor input, Tensor weight, Tensor? bias=None, SymInt[3] stride=1, SymInt[3] padding=0, SymInt[3] output_padding=0, SymInt groups=1, SymInt[3] dilation=1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.conv_transpose3d

# `conv1d` of an input of (time, batch, channels), with a weight of (taps, input channels, output channels).
- func: conv_tbc(Tensor self, Tensor weight, Tensor bias, int pad=0) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.conv_tbc
  autogen: conv_tbc.out

# The gradients of `conv_tbc`'s input, weight and bias, from that of its result.
- func: conv_tbc_backward(Tensor self, Tensor input, Tensor weight, Tensor bias, int pad) -> (Tensor, Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: composite.conv_tbc_backward
