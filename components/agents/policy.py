"""From a state and an offer to a page: retrieval, eligibility and the agent."""

from typing import NamedTuple

import torch
from torch import Tensor

from slatewise.components.agents.agent import Ads, Agent, Choice
from slatewise.components.model.features import Items
from slatewise.components.model.response import Context, Seats, View
from slatewise.components.model.runtime import pick
from slatewise.components.model.state import State
from slatewise.components.simulator.environment import AdOffer

BARRED = -1e9
SUPPORT = 0.2  # an item logged less than this times as often as by chance is discounted
SPARE = 5  # candidates taken on score alone, beyond a page's worth


class Offer(NamedTuple):
    items: Items  # [B or 1, N], with N >= `candidate_count`
    allowed: Tensor  # [B, N]
    ads: AdOffer
    favour: Tensor | float = 1.0  # how much more often a shortlist's items are logged than the catalogue's


def candidate_count(page_size: int) -> int:
    return 16 + 3 * page_size


def support(exposure: Tensor, eligible: Tensor, rare: float = SUPPORT) -> Tensor:
    """0, or below for items that the logging policy seldom shows, from its log-chances among so many."""
    return (exposure + (eligible / rare).log()).clamp(-20.0, 0.0)


def _weigh_ads(agent: Agent, view: View, offer: AdOffer) -> Ads:
    base = agent.base
    if not agent.places_ads:
        none = offer.bid[:, :0]
        return Ads(Items(none, none, none, none), none, none, none)
    items, slot = base.items(offer.id), torch.arange(agent.size + 1, device=offer.id.device)
    response = base.respond(view, Items(*(field.unsqueeze(2) for field in items)), Seats(slot, slot * 0 + 1))
    return Ads(items, offer.bid, offer.allowed, base.click(response))


def retrieve(scores: Tensor, offer: Offer, groups: int, page_size: int) -> Tensor:
    """[B, K] places in the offer: the best scores overall, then some of the best of every category.

    An agent needs weak categories too: to rest a tired interest, or to find a new one. Each category is dealt
    into a few hands, and the best of each hand goes first, which avoids sorting the offer.
    """
    count, leaders = candidate_count(page_size), page_size + SPARE
    hands = -(-(count - leaders) // max(groups - 1, 1))
    first = scores.topk(leaders)[1]
    scores = scores.scatter(1, first, -torch.inf)
    hand = offer.items.group * hands + torch.arange(scores.shape[1], device=scores.device) % hands
    hand = hand.expand_as(scores)
    best = scores.new_full((scores.shape[0], groups * hands), BARRED).scatter_reduce(1, hand, scores, "amax")
    return torch.cat([first, (scores + 1e2 * (scores == best.gather(1, hand))).topk(count - leaders)[1]], 1)


def consider(
    agent: Agent, state: State, context: Context, offer: Offer, forced: Tensor | None = None
) -> tuple[Choice, Tensor, Tensor]:
    """The agent's choice, its candidates' places in the offer, and retrieval's score for the whole offer.

    `forced` item indices, such as those of a logged page, replace the last candidates.
    """
    base, barred = agent.base, ~offer.allowed * BARRED
    summary = base.summarise(state)
    view = base.view(state, summary, context)
    shown = (base.quick_logits(view, offer.items, 1) + barred).log_softmax(1)
    eligible = offer.allowed.float().sum(1, keepdim=True).clamp(min=1)
    doubt = support(shown, eligible * offer.favour) * agent.caution
    scores = base.quick_logits(view, offer.items, 0) + doubt + barred
    if agent.farsighted:
        scores = scores + base.leaving.hold(offer.items)
    places = retrieve(scores, offer, base.space.groups, agent.size)
    items = Items(*(pick(field, places) for field in offer.items))
    trust, penalty = (doubt.gather(1, places) / 2).exp(), barred.gather(1, places)
    if forced is not None:
        kept = slice(-forced.shape[1])
        items = Items(
            *(torch.cat([a[:, kept], b], 1) for a, b in zip(items, base.items(forced), strict=True))
        )
        trust = torch.cat([trust[:, kept], torch.ones_like(forced)], 1)
        penalty = torch.cat([penalty[:, kept], (forced == 0) * BARRED], 1)

    response = base.respond(view, items, Seats(torch.zeros_like(places[:1, :1])))
    gains = response.worth.relu()
    reward = (response.probs * (gains * trust.unsqueeze(2) + (response.worth - gains))).sum(2)
    user = (
        summary.counts,
        summary.totals,
        summary.mood,
        summary.recent,
        base.encoder.surface(context.scenario),
    )
    ads = _weigh_ads(agent, view, offer.ads)
    return Choice(view, *user, ads, items, reward, base.click(response), penalty), places, scores


def rank(agent: Agent, state: State, context: Context, offer: Offer, size: int) -> tuple[Tensor, Tensor]:
    """[B, size] places and [B] ad options.

    First comes the agent's page, then its other candidates by reward, then the rest by retrieval.
    """
    choice, places, scores = consider(agent, state, context, offer)
    picks = agent.act(choice)
    order = torch.arange(agent.size, 0, -1, device=places.device).float() + 2
    priority = (choice.reward / agent.unit).tanh()
    priority = priority.scatter(1, picks, order.expand(places.shape[0], -1))
    scores = (scores.double() - 1e3).scatter(1, places, (priority + choice.penalty).double())
    return scores.topk(size)[1], agent.insert(choice, picks) if agent.places_ads else picks[:, 0] * 0
