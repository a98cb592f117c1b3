"""Products with a matrix that is mostly zeros."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F


class Sparse:
    """`Sparse(matrix) @ stack`, from (outputs, inputs) and (N, inputs, ...), is (N, outputs, ...).

    On a processor, `embedding_bag` adds up weighted rows several times as fast as the dense product.
    """

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix = matrix
        rows, self.columns = matrix.nonzero()
        self.weights, self.starts = matrix[rows, self.columns], np.searchsorted(rows, range(len(matrix)))

    def dense(self, stack: Tensor) -> Tensor:
        return torch.einsum("oi,ni...->no...", stack.new_tensor(self.matrix), stack)

    def __matmul__(self, stack: Tensor) -> Tensor:
        if stack.device.type != "cpu":
            return self.dense(stack)
        count, inputs, *rest = stack.shape
        steps = np.arange(count)[:, None]
        sums = F.embedding_bag(
            torch.from_numpy((self.columns + inputs * steps).ravel()),
            stack.contiguous().view(count * inputs, -1),
            torch.from_numpy((self.starts + len(self.columns) * steps).ravel()),
            mode="sum",
            per_sample_weights=stack.new_tensor(np.tile(self.weights, count)),
        )
        return sums.view(count, -1, *rest)
