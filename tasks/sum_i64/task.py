import torch

input_t = tuple[torch.Tensor, torch.Tensor]  # the values, and the out-buffer
output_t = torch.Tensor
