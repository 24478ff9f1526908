import torch

input_t = tuple[torch.Tensor, torch.Tensor, torch.Tensor, float, float]  # a, b, c, alpha, beta
output_t = torch.Tensor
