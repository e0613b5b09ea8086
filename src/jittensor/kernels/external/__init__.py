"""The family of the operators that programs define with `jittensor.library`. It declares none itself."""
