"""Random numbers, from the counter-based generator Philox."""
