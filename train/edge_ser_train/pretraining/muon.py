"""Muon for CUDA graphs, which PyTorch's own does not support."""

from collections import defaultdict

import torch
from torch import Tensor

from edge_ser_train.pretraining.device import IS_CUDA

_MOMENTUM = 0.95


class BatchedMuon:
    """Orthogonalises the updates of all parameters of one shape in one batch.

    Args:
        parameters: Each is taken as a matrix, with one row for each output.
        learning_rate: A tensor, so that a captured graph sees it change.
        weight_decay: Decoupled, as in AdamW.
    """

    def __init__(
        self, parameters: list[Tensor], learning_rate: Tensor, weight_decay: float
    ) -> None:
        self._learning_rate, self._weight_decay = learning_rate, weight_decay
        self._groups: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for parameter in parameters:
            self._groups[parameter.shape].append(parameter)
        self._momenta = [_stack_matrices(group).detach() * 0 for group in self._groups.values()]

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def step(self) -> None:
        for (shape, parameters), momentum in zip(self._groups.items(), self._momenta, strict=True):
            gradients = _stack_matrices([parameter.grad for parameter in parameters])
            momentum.lerp_(gradients, 1 - _MOMENTUM)
            updates = _orthogonalise(gradients.lerp(momentum, _MOMENTUM))
            updates *= (
                self._learning_rate * 0.2 * max(updates.shape[1:]) ** 0.5
            )  # Adam's step size.
            torch._foreach_mul_(parameters, 1 - self._learning_rate * self._weight_decay)
            torch._foreach_sub_(parameters, updates.reshape(-1, *shape).unbind())


def _stack_matrices(tensors: list[Tensor]) -> Tensor:
    return torch.stack([tensor.reshape(len(tensor), -1) for tensor in tensors])


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Apply five Newton-Schulz iterations to `(count, rows, columns)`."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if is_tall else matrices
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-9)
    x = x.bfloat16() if IS_CUDA else x
    for _ in range(5):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return (x.mT if is_tall else x).float()
