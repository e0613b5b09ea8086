"""Reading and writing at positions that tensors of indices, or masks, give."""
