"""Imitating the logging policy: a softmax of each shown item against a sample of eligible ones."""

import numpy as np
import torch
from torch import Tensor

from slatewise.components.model.batches import Batch
from slatewise.components.model.log import Log
from slatewise.components.model.response import ResponseModel
from slatewise.components.model.runtime import lookup, take

PAGES, ITEMS = 128, 1024


def exposure_loss(model: ResponseModel, log: Log, batch: Batch, rng: np.random.Generator) -> Tensor:
    pages = np.sort(rng.permutation(len(batch.pages))[:PAGES])
    sample = rng.choice(len(log.space.item_ids), min(ITEMS, len(log.space.item_ids)), replace=False)
    others, view = model.items(log.tensor(sample)[None]), take(batch.view, log.tensor(pages))
    eligible = model.items.eligible(others.id[0], log.tensor(log.data.page_time[batch.pages[pages]]))
    rest = model.quick_logits(view, others, 1).masked_fill(~eligible, -60).logsumexp(1)
    rows = np.flatnonzero(np.isin(batch.owner, pages) & ~log.data.row_is_ad[batch.rows])
    who, items = log.tensor(np.searchsorted(pages, batch.owner[rows])), take(batch.items, log.tensor(rows))
    own = (lookup(view.queries[:, 1], who) * items.vector).sum(1) + items.bias[:, 1]
    own = own + view.group_logits[:, 1][who, items.group]
    return (torch.logaddexp(own, rest[who]) - own).sum() / max(len(rows), 1)
