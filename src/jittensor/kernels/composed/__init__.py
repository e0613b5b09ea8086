"""What sparse, nested and quantized tensors share: the way between one and its values, on the tape."""
