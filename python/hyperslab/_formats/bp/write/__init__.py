"""Writing BP4 and BP5, through adios2."""
