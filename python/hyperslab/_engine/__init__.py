"""The nodes that every format provides, and reading one under a policy."""
