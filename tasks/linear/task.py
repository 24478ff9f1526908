import torch

input_t = tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]  # x, weight, bias, y
output_t = torch.Tensor
