"""Products with compressed weights: int8, grouped int4 and 2:4. See docs/compressed-weights.md."""
