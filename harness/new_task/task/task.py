import torch

input_t = tuple[torch.Tensor, torch.Tensor, torch.Tensor]  # x, y, and the out-buffer
output_t = torch.Tensor
