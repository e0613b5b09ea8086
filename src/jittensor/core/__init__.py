"""Tensors and what describes them: storage, dtype, device, layout and type promotion."""
