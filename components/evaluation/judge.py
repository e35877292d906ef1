"""A simulator as a judge: it plays policies, and reads held-out logged rows in the same terms."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from slatewise.components.evaluation.driver import Driver, Names
from slatewise.components.model.batches import READING_COST, Batches
from slatewise.components.model.log import Index
from slatewise.components.model.response import Seats, View
from slatewise.components.model.runtime import join, take
from slatewise.components.serving.runtime import Bundle
from slatewise.components.simulator.environment import NO, PARTS, Environment, Sessions, thin
from slatewise.data_contracts.trajectories import Ending, Split

HELD_OUT_COST = 48_000  # as `Batches` counts it
MOST_SCORES = 2**22  # pages times items in a batch; larger tensors spend their time in page faults
DESCRIBED = 4  # one simulated page in this many is described; neighbours say much the same
RARE = np.log(0.05)  # shown this much less often than chance, an item is as good as never shown


class Slots(NamedTuple):
    """Shown items, each with a few numbers that say what kind of showing it was."""

    item: Tensor
    features: Tensor  # [N, F]; the first is the log of the logging policy's chance over a uniform one
    weight: Tensor


class Played(NamedTuple):
    """A policy's simulated sessions."""

    returns: NDArray[np.float64]  # [sessions]
    pages: NDArray[np.float64]  # [sessions]
    by_page: list[float]  # mean reward of the first, second, ... page
    exposure: NDArray[np.float64]  # [items] expected showings per session
    ads: float  # per session
    parts: dict[str, float]  # of the mean return
    scenarios: NDArray[np.float64]  # pages in each
    slots: Slots


class HeldOut(NamedTuple):
    """Logged rows of users whom no model has seen. An ad's error is shared among its page's items."""

    slots: Slots
    user: Tensor
    reward_error: Tensor  # observed less expected reward
    stay_error: Tensor  # observed less expected staying, shared among the page's rows
    stay_variance: Tensor  # of staying, likewise shared
    rewarded: Tensor
    click: Tensor  # the predicted chance of rewarded feedback
    insight: Tensor  # log-likelihood gained by knowing the item, over one the logger might have shown


class Judge:
    def __init__(self, world: Environment) -> None:
        self.world, self.model, self.log = world, world.model, world.log
        self.held_out = self._read_held_out()

    def exposure(self, view: View, allowed: Tensor) -> Tensor:
        """[B, offered] the logging policy's chance of showing each item; above 0 for all that are allowed."""
        logits = self.model.quick_logits(view, self.world.items, 1).masked_fill(~allowed, NO)
        return logits.softmax(1).clamp_(min=1e-12) * allowed

    def _features(
        self,
        view: View,
        shown: Tensor,
        depth: Tensor,
        who: Tensor,
        index: Tensor,
        slot: Tensor,
        with_ad: Tensor,
    ) -> Tensor:
        """`shown` is the pages' `exposure`."""
        model, items = self.model, self.model.items(index)
        usual = (shown * model.quick_logits(view, self.world.items, 0)).sum(1)
        logits, quick, _ = model.logits(view, who, items, Seats(slot))
        click = logits[:, 0].softmax(1) @ model.encoder.rewarded.float() * view.engagement.sigmoid()[who]
        chance = (shown[who, self.world.places[index]] * shown.sign().sum(1)[who]).log()
        clicked = (view.window > 0).float()
        category = model.items.categories[:, 0]
        alike = (category[view.window.abs().long()] * clicked)[who] == category[index].unsqueeze(1)
        columns = [chance.clamp(min=-10), click.logit(1e-3), quick - usual[who], slot, depth[who].log1p()]
        columns += [with_ad[who]] * self.log.space.ads
        recent = [(clicked @ model.recency.T)[who], (alike * clicked[who]) @ model.recency.T]
        return torch.cat([torch.stack(columns, 1), *(counts.sqrt() for counts in recent)], 1)

    def _read_held_out(self) -> HeldOut:
        model, log, world = self.model, self.log, self.world
        batches, parts = Batches(log, log.shown & (log.page_split == Split.GATE)), []
        cost = min(READING_COST, MOST_SCORES // len(world.offered))
        for runs in batches.plan(np.random.default_rng(0), cost)[: HELD_OUT_COST // cost]:
            batch = batches.load(model, runs)
            who, index = batch.who, batch.items.id
            allowed = model.items.eligible(world.offered, log.tensor(log.data.page_time[batch.pages]))
            depth = log.tensor(log.session_depth[batch.pages])
            slot, with_ad = batch.seats.slot, who[batch.ad].bincount(minlength=len(depth)).clamp(max=1)
            shown = self.exposure(batch.view, allowed)
            features, drawn = (
                self._features(batch.view, shown, depth, who, index, slot, with_ad),
                shown.cumsum(1),
            )
            draws = torch.rand(len(drawn), 8) * drawn[:, -1:]
            others = world.offered[torch.searchsorted(drawn, draws).clamp(max=drawn.shape[1] - 1)]
            real, other = (
                model.respond(batch.view, items, batch.seats, who)
                for items in (batch.items, model.items(others[who, slot % 8]))
            )
            click, share = model.click(real), 1 / who[~batch.ad].bincount(minlength=len(depth)).clamp(min=1)
            expected = torch.where(batch.ad, model.revenue(click, log.bids(batch.rows)), real.reward)
            error = log.tensor(log.data.reward(batch.rows)) - expected
            ad_error = torch.zeros_like(share).index_add(0, who, error * batch.ad) * share
            ending = log.tensor(log.data.page_ending[batch.pages])
            leave = model.leaving(batch.after, depth).sigmoid()
            portion = ((ending != Ending.CENSORED) & (depth + 1 < log.space.horizon)) * share
            insight = real.probs.clamp(min=1e-9).log() - other.probs.clamp(min=1e-9).log()
            rows = HeldOut(
                Slots(index, features, torch.ones(len(who))),
                log.tensor(log.page_user[batch.pages])[who],
                error + ad_error[who],
                ((leave - (ending == Ending.LEFT).float()) * portion)[who],
                (leave * (1 - leave) * portion)[who],
                model.encoder.rewarded[batch.feedback],
                click,
                insight.gather(1, batch.feedback.unsqueeze(1))[:, 0],
            )
            parts.append(take(rows, ~batch.ad))
        return join(parts)

    @torch.inference_mode()
    def play(
        self,
        bundle: Bundle | None,
        names: Names,
        starts: Index,
        sessions: Sessions,
        seed: int,
        explore: float = 0.0,
    ) -> Played:
        """The sessions of these logged starts, under the bundle or else the imitated logging policy."""
        world, size = self.world, self.log.space.log.page_size
        driver = Driver(bundle, names, world.offered, starts, explore) if bundle else None
        returns, pages = torch.zeros(len(starts)), torch.zeros(len(starts))
        exposure, slots = torch.zeros(len(names.items)), []
        by_page: list[float] = []
        ads, parts, scenarios = 0.0, torch.zeros(len(PARTS)), torch.zeros(len(names.scenarios))
        while len(sessions.weight):
            number, weight = sessions.number, sessions.weight
            page, option = (
                driver.ask(starts[number.numpy()], sessions.context, sessions.allowed, sessions.ads, size)
                if driver
                else world.imitate(sessions)
            )
            if driver and not self.log.space.revenue:  # no agent places these ads, so none can drop them
                option = world.usual_ads(sessions)
            chosen = (((number + sessions.depth) % DESCRIBED == 0) & (page[:, 0] > 0)).nonzero()[:, 0]
            who, slot = page[chosen].nonzero().unbind(1)
            part, index = take(sessions, chosen), page[chosen][who, slot]
            scenarios.index_add_(0, sessions.context.scenario, weight)

            torch.manual_seed(seed * 1009 + len(by_page))  # policies meet the same luck
            sessions, outcome = world.step(sessions, page, option)
            slot, with_ad = outcome.slots[chosen][who, slot], outcome.rows.ad.sum(1)
            features = self._features(
                part.view,
                self.exposure(part.view, part.allowed),
                part.depth,
                who,
                index,
                slot,
                with_ad[chosen],
            )
            slots.append(Slots(index, features, part.weight[who]))
            reward, worth = (
                outcome.parts.sum(1) * weight,
                self.log.space.log.objective.discount ** len(by_page),
            )
            returns[number] += worth * reward
            parts += worth * weight @ outcome.parts / len(starts)
            ads += float(weight @ with_ad.float()) / len(starts)
            pages[number] += weight
            by_page.append(float(reward.sum() / weight.sum()))
            exposure.index_add_(0, page.flatten(), ((page > 0) * weight.unsqueeze(1)).flatten() / len(starts))
            sessions, kept = thin(sessions, 0.5)
            if driver:
                driver.tell(outcome.shown, outcome.rows, kept)
        earned, lengths, shown, mix = (
            values.double().numpy() for values in (returns, pages, exposure, scenarios)
        )
        return Played(
            earned,
            lengths,
            by_page,
            shown,
            ads,
            dict(zip(PARTS, parts.tolist(), strict=True)),
            mix,
            join(slots),
        )
