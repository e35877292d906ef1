"""A replay buffer of segments, kept on the device."""

import torch
from torch import Tensor

from slatewise.components.agents.agent import Segment
from slatewise.components.model.runtime import combine, join


class Replay:
    def __init__(self, segments: list[Segment], prioritised: bool) -> None:
        self.segments = join(segments)
        self.prioritised = prioritised
        self.priorities = torch.ones_like(self.segments.weight[:, 0])

    def sample(self, count: int) -> tuple[Segment, Tensor]:
        """A batch and its places. Weights undo the bias of drawing by priority."""
        places = self.priorities.multinomial(count, replacement=True)
        batch = combine(lambda field: field.index_select(0, places), self.segments)
        return batch._replace(weight=batch.weight / self.priorities[places].unsqueeze(1)), places

    def record(self, places: Tensor, errors: Tensor) -> None:
        if self.prioritised:
            self.priorities[places] = (errors / errors.mean().clamp(min=1e-6) + 0.1).sqrt()
