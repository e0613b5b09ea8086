"""Copying, converting and filling."""
