"""Running on CUDA devices. Only `driver.py` touches the real driver, and `emulator.py` can take its place."""
