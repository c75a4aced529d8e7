"""Batches on a GPU, or on any other device of PyTorch's. Importing this imports PyTorch.

The core runs an operator on a device only as far as its result's shape and a recipe. The pipeline's
Python thread then follows the recipes on a side stream.
"""

from hyperslab._base.extras import require

require("torch", "torch", "The GPU")
