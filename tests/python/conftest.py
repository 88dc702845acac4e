import os

# These tests' tensors are tiny, and on a busy machine PyTorch's threads spin while they wait for
# each other. This comes before PyTorch is imported, and reaches the tests' other processes too.
os.environ.setdefault("OMP_NUM_THREADS", "1")
