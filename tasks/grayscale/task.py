import torch

input_t = tuple[torch.Tensor, torch.Tensor]  # the image, and the out-buffer
output_t = torch.Tensor
