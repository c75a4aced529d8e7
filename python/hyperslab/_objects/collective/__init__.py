"""The calls of `Dataset` that share work among ranks."""
