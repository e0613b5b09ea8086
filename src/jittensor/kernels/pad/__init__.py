"""Borders that repeat a tensor's own elements: mirrored, extended or wrapped round."""
