"""Writing .npy."""
