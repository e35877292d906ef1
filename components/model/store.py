"""Build, save and load response models, and carry weights over to a later log."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from slatewise.components.model.features import Vocabulary
from slatewise.components.model.log import Log
from slatewise.components.model.response import ResponseModel
from slatewise.components.model.space import Space

SPACE_FILE = "space.json"
MODEL_FILE = "model.safetensors"
PRIOR_CLICKS = 10


def save_weights(module: nn.Module, path: Path, metadata: dict[str, str] | None = None) -> None:
    """Write all or nothing, so that a killed run never leaves half a file."""
    draft = path.with_suffix(".draft")
    save_file({name: value.cpu().clone() for name, value in module.state_dict().items()}, draft, metadata)
    draft.replace(path)


def _item_records(log: Log) -> NDArray[np.float64]:
    """Each item's click rate and reward per click among training users, shrunk and standardised.

    Clickbait shows in these long before its own effect on leaving can be measured.
    """
    data, rows = log.data, log.training_rows()
    reward = np.array(list(data.spec.rewards.values()))[data.row_feedback[rows]].clip(0)
    shown, clicks, earned = (
        np.bincount(data.row_item[rows], weights, len(data.item_ids))
        for weights in (None, reward > 0, reward)
    )
    rate, worth = (clicks.sum() + 1) / (shown.sum() + 1), (earned.sum() + 1) / (clicks.sum() + 1)
    ratios = (
        (clicks + PRIOR_CLICKS) / (shown * rate + PRIOR_CLICKS),
        (earned / worth + PRIOR_CLICKS) / (clicks + PRIOR_CLICKS),
    )
    records = np.log(np.stack(ratios, 1))
    standardised: NDArray[np.float64] = records / records.std(0).clip(0.01)
    return standardised


def _measure_revenue(log: Log, model: ResponseModel) -> None:
    """The share of the bid that is paid with and without a click, then how that bends with the bid."""
    rows = np.intersect1d(log.ad_rows, log.training_rows())
    if not len(rows):
        return
    clicked = model.encoder.rewarded[log.tensor(log.data.row_feedback[rows])].long()
    revenue, bids = log.tensor(np.nan_to_num(log.data.row_revenue[rows])), log.bids(rows)
    paid, offered = (model.payout.index_add(0, clicked, amounts) for amounts in (revenue, bids))
    model.payout.copy_(paid / offered.clamp(min=1e-9))
    model.bid_knots.copy_(
        log.tensor(np.quantile(bids.cpu().numpy(), np.linspace(0.25, 1, len(model.bid_knots))))
    )
    share = model.payout[clicked]
    basis, rest = share.unsqueeze(1) * bids.unsqueeze(1).minimum(model.bid_knots), revenue - share * bids
    model.bid_slopes.copy_(
        log.tensor(np.linalg.lstsq(basis.cpu().numpy(), rest.cpu().numpy(), rcond=1e-3)[0])
    )


def build_model(log: Log) -> ResponseModel:
    model, data = ResponseModel(log.space).to(log.device), log.data
    items = model.items
    items.categories.copy_(log.tensor(data.item_categories))
    items.text.copy_(log.tensor(data.item_text))
    items.numbers.copy_(log.tensor(data.item_numbers))
    items.available.copy_(log.tensor(np.stack([data.item_from, data.item_until], 1)))
    items.record.copy_(log.tensor(_item_records(log)))
    items.is_ad[log.tensor(data.row_item[log.ad_rows])] = True
    items.is_ad &= items.available[:, 0] > items.available[:, 1]  # a sponsored item stays an item
    if log.space.ads:
        _measure_revenue(log, model)
    items.features.measure(items.numbers)
    model.context.measure(log.tensor(data.page_numbers[:: 1 + len(data.page_time) // 100_000]))
    return model


def save_model(model: ResponseModel, folder: Path) -> None:
    (folder / SPACE_FILE).write_text(model.space.model_dump_json(), encoding="utf-8")
    save_weights(model, folder / MODEL_FILE)


def freeze(model: ResponseModel) -> ResponseModel:
    model.eval().requires_grad_(False).items.freeze()
    return model


def load_model(folder: Path, device: torch.device) -> ResponseModel:
    """A trained model, frozen."""
    model = ResponseModel(Space.model_validate_json((folder / SPACE_FILE).read_bytes()))
    model.load_state_dict(load_file(folder / MODEL_FILE))
    return freeze(model.to(device))


@torch.no_grad()
def inherit(model: nn.Module, parent: nn.Module) -> None:
    """Start from the parent's weights: vocabularies are matched by name, the rest where shapes agree."""
    weights: dict[str, Tensor] = dict(parent.named_parameters())
    modules = dict(parent.named_modules())
    for name, module in model.named_modules():
        old = modules.get(name)
        if isinstance(module, Vocabulary) and isinstance(old, Vocabulary):
            places = {word: place for place, word in enumerate(old.names)}
            weights[f"{name}.weight"] = old.weight[[places.get(word, 0) for word in module.names]]
    for name, parameter in model.named_parameters():
        if name in weights and weights[name].shape == parameter.shape:
            parameter.copy_(weights[name])
