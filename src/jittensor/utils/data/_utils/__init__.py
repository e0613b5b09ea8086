"""The loader's machinery. Programs import `collate` from here to teach it their own types."""
