import torch

input_t = tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]  # x, sums, squares, totals
output_t = tuple[torch.Tensor, torch.Tensor, torch.Tensor]
