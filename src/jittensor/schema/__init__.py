"""The language of ATen's `native_functions.yaml`: signatures, declarations, derived forms and diffs.

Nothing is imported here, so that a process which only parses signatures never loads PyYAML.
"""
