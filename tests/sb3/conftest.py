import torch

# The networks here are tiny.
torch.set_num_threads(1)
