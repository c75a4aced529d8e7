import os

# Before NumPy loads: its idle threads would compete with the ranks and readers under test.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
