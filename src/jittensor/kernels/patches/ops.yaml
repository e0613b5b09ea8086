# Copies each sliding window of images into a column: the result is (batch, channels x window, windows).
- func: im2col(Tensor self, int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA: portable.im2col
    Meta: meta.im2col
  autogen: im2col.out

# Adds each column to its sliding window of an image: the transpose of `im2col`.
- func: col2im(Tensor self, SymInt[2] output_size, int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.col2im
    CUDA: portable.col2im
    Meta: meta.col2im
  autogen: col2im.out
  tags: core

# Spreads channels over squares of pixels: (..., C r², H, W) becomes (..., C, H r, W r).
- func: pixel_shuffle(Tensor self, int upscale_factor) -> Tensor
  dispatch:
    CPU, CUDA: portable.pixel_shuffle
    Meta: meta.pixel_shuffle
  autogen: pixel_shuffle.out

# Gathers squares of pixels into channels: the inverse of `pixel_shuffle`.
- func: pixel_unshuffle(Tensor self, int downscale_factor) -> Tensor
  dispatch:
    CPU, CUDA: portable.pixel_unshuffle
    Meta: meta.pixel_unshuffle
  autogen: pixel_unshuffle.out

# Cuts dimension 1 into equal groups, and takes a channel from each group in turn.
- func: channel_shuffle(Tensor self, SymInt groups) -> Tensor
  dispatch:
    CPU, CUDA: portable.channel_shuffle
    Meta: meta.channel_shuffle
  autogen: channel_shuffle.out

# Another name for `channel_shuffle`.
- func: native_channel_shuffle(Tensor self, SymInt groups) -> Tensor
  dispatch:
    CompositeImplicitAutograd: aten.channel_shuffle
