"""What lets PyTorch's scripts run unchanged. See docs/scripts.md."""
