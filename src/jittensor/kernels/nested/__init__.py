"""Nested tensors. Their kernels are operators on the packed values, so they serve every device and derivative."""
