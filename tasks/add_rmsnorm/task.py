import torch

input_t = tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]  # x, residual, weight, y
output_t = torch.Tensor
