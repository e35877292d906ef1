"""Choices and segments written by hand, in which a reward of 1 is one of an agent's units."""

import copy

import torch
from torch.nn.functional import pad
from toy_logs import load, random_log

from slatewise.components.agents.agent import Ads, Choice, Segment
from slatewise.components.agents.lesson import VALUE_SCALE
from slatewise.components.model.response import Context
from slatewise.components.model.runtime import combine, join
from slatewise.components.model.state import WINDOW
from slatewise.components.model.store import build_model, freeze

HOME, DETAIL = 1, 2
TWO_SCENARIOS = ["", "home", "detail"]


def ranker(folder, size=1, ads=0, **spec):
    """An untrained model of thirty unlike items, the last `ads` of them ads that pay their bid per click."""
    torch.manual_seed(0)
    base = build_model(load(random_log(folder, slots=size, ads=ads, spec=spec))).requires_grad_(False)
    base.items.ids.weight[1:].normal_(0, 0.5)
    base.payout.copy_(torch.tensor([0.0, 1.0]))
    return freeze(base)


def choice(base, items, reward=0.0, click=1.0, scenario=HOME, history=(), bids=(), ad_click=1.0):
    """One user's. `history` is negative for skips; the ads on offer count down from item 30."""
    index, state, scenario = torch.tensor([items]), base.encoder.empty(1), torch.tensor([scenario])
    summary, ones, bid = base.summarise(state), torch.ones(1, len(items)), torch.tensor([bids]).float()
    view = base.view(state, summary, Context(scenario, scenario[None] * 0, torch.zeros(1, 1), state.time))
    view = view._replace(window=pad(torch.tensor([history]).float(), (WINDOW - len(history), 0)))
    clicks = torch.full((1, len(bids), base.space.log.page_size + 1), ad_click)
    ads = Ads(base.items(30 - torch.arange(len(bids))[None]), bid, bid >= 0, clicks)
    user = summary.counts, summary.totals, summary.mood, summary.recent, scenario
    reward, click = (ones * torch.tensor(values) for values in (reward, click))
    return Choice(view, *user, ads, base.items(index), reward, click, 0 * ones)


def page(now, picks, following=None, *, feedback=0, reward=0.0, option=0, revenue=0.0, leave=0.0, weight=1.0):
    """A segment of one page. With no `following` choice the session ends, if only at the horizon."""
    picks = torch.tensor([[picks]])
    feedback, reward = (torch.tensor(values).expand_as(picks) for values in (feedback, reward))
    stay = 0.0 if following is None else 1 - leave
    revenue, stay, leave, weight = (torch.tensor([[float(one)]]) for one in (revenue, stay, leave, weight))
    choices = combine(lambda *fields: torch.stack(fields, 1), now, following or now)
    ad, absence = (torch.tensor([[option]]), revenue), torch.zeros(1, 1, 2)
    return Segment(choices, picks, picks >= 0, feedback, reward.float(), *ad, stay, leave, absence, weight)


def learn(agent, pages, steps, rate=0.01):
    """Minimise the agent's own loss, with the agent as its own target."""
    segment, optimizer = join(pages), torch.optim.Adam(agent.parameters(), rate, (0.8, 0.95), fused=True)
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = rate * min(1, 2 * (1 - step / steps))
        optimizer.zero_grad()
        agent.loss(segment, agent)[0].backward()
        optimizer.step()
    return agent


def twin(agent):
    return copy.deepcopy(agent, {id(agent.base): agent.base})


@torch.no_grad()
def scramble(agent):
    """Leave no layer at zero, where it would hide what depends on what."""
    for weights in agent.parameters():
        weights.add_(0.1 * torch.randn_like(weights))
    return agent


@torch.no_grad()
def fix(layer, *outputs, scale=VALUE_SCALE):
    """Make a linear layer, once scaled, give these outputs and then zeros, whatever it reads."""
    layer.weight.zero_()
    layer.bias.zero_()[: len(outputs)] = torch.tensor(outputs) / scale


def shortfall(agent, layer, segment, target=None):
    """How far one page's target lies above its value, from the squared loss's pull on the value's layer."""
    [slope] = torch.autograd.grad(agent.loss(segment, target or agent)[0], layer.bias)
    return -slope[0].item() / (2 * VALUE_SCALE)


def moved(module, scenario):
    """Whether any of a scenario's own weights in these `PerScenario` layers has a gradient."""
    return any(bool(layer.layers.weight.grad[scenario].any()) for layer in module)
