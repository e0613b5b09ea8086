"""Sparse tensors: their structure, construction, accessors, conversions, transposition and copies."""
