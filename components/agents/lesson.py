"""A segment laid out for temporal-difference learning, and the losses that agents build on it.

A critic here has two parts. A state value learns from lambda-returns. Terms for the page's items then
explain how far the next state's value fell from what was expected. They are fitted on the clicks that were
really drawn, which removes most of the noise, and used on the chances of those clicks.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from slatewise.components.agents.agent import Agent, Segment, weighted_mean
from slatewise.components.model.runtime import combine

TRACE = 0.8  # lambda
VALUE_SCALE = 5.0  # lets a network with small outputs span a session's worth of pages
SHRINKAGE = 0.02  # of the items' terms toward 0, and so of the policy toward `myopic`
TEMPERATURE = 0.15  # of an actor's soft choice, in average pages' rewards


def lambda_returns(goals: Tensor, carry: Tensor, values: Tensor, trace: float = TRACE) -> Tensor:
    """[B, T] from one-step targets and discounted chances of staying [B, T], and values [B, T + 1]."""
    returns = [values[:, -1]]
    for page in reversed(range(goals.shape[1])):
        returns.append(goals[:, page] + trace * carry[:, page] * (returns[-1] - values[:, page + 1]))
    return torch.stack(returns[:0:-1], 1)


def one_step(reward: Tensor, carry: Tensor, values: Tensor) -> Tensor:
    """[B, T] the usual target, from values [B, T + 1]."""
    return reward + carry * values[:, 1:]


def actor_losses(scores: Tensor, worth: Tensor, penalty: Tensor) -> Tensor:
    """Minus the critic's `worth` of a soft choice by `scores` [..., K], with a bonus for entropy.

    The critic so judges real items only, never a proto-action that the actor could exploit.
    """
    log_probs = ((scores + penalty) / TEMPERATURE).log_softmax(-1)
    return (log_probs.exp() * (TEMPERATURE * log_probs.clamp(min=-30) - worth.detach())).sum(-1)


class Lesson:
    """B sessions of T pages. Networks see all B * (T + 1) states as one flat batch."""

    def __init__(self, agent: Agent, segment: Segment, discount: float) -> None:
        self.agent, self.segment, self.discount = agent, segment, discount
        self.choice = combine(lambda field: field.flatten(0, 1), segment.choice)
        best = (segment.choice.reward + segment.choice.penalty)[:, -1].topk(agent.size)[1]
        last = agent.layout.arrange(best).unsqueeze(1)  # stands in for the page that was never played
        self.picks = torch.cat([segment.picks, last], 1).flatten(0, 1)
        self.shown = self.choice.narrow(self.picks)
        self.clicks = (agent.base.encoder.rewarded[segment.feedback] & segment.filled).float()
        self.reward = agent.objective(segment) / agent.unit
        self.leaving = segment.leave * agent.base.space.log.leave_reward / agent.unit
        self.carry = discount * segment.stay

    def steps(self, flat: Tensor) -> Tensor:
        """[B, T + 1, ...]"""
        return torch.unflatten(flat, 0, (len(self.segment.weight), -1))

    def now(self, flat: Tensor) -> Tensor:
        """[B, T, ...] without the state that only follows."""
        return self.steps(flat)[:, :-1]

    def flat(self, pages: Tensor) -> Tensor:
        """From [B, T], with 0 for the state that only follows."""
        return pad(pages, (0, 1)).flatten()

    def stayed_here(self) -> Tensor:
        """[B, T] whether the next page is in the same scenario."""
        scenario = self.segment.choice.scenario
        return scenario[:, 1:] == scenario[:, :-1]

    def terms(self, effects: Tensor, clicks: Tensor | None = None) -> Tensor:
        """[B, T, P] from the shown items' effects, given the clicks that were drawn, or these."""
        shown, clicked = self.now(effects)[..., :2].unbind(-1)
        return (shown + clicked * (self.clicks if clicks is None else clicks)) * self.segment.filled

    def chances(self) -> Tensor:
        """[B, T, P] of a click on each shown item."""
        return (self.now(self.shown.click) * self.agent.layout.attention).clamp(
            max=0.99
        ) * self.segment.filled

    def shrinkage(self, terms: Tensor) -> Tensor:
        return SHRINKAGE * self.agent.caution * terms.square().sum(2)

    def critic_errors(
        self, heads: Tensor, terms: Tensor, carry: Tensor | None = None, regret: Tensor | float = 0.0
    ) -> Tensor:
        """[B, T] squared errors of a state value and its baseline, `heads` [.., 2], and terms [B, T, any].

        `regret` is what exploring cost each page, and is not held against its state.
        """
        carry = self.carry if carry is None else carry
        values, baseline = self.steps(VALUE_SCALE * heads).unbind(2)
        known = values.detach()
        returns = lambda_returns(one_step(self.reward + regret, carry, known), carry, known)
        future = self.discount * known[:, :-1] + baseline[:, :-1] + terms.sum(2)
        surprise = future - one_step(self.leaving, carry, known)
        return (values[:, :-1] - returns).square() + surprise.square() + self.shrinkage(terms)

    def result(self, errors: Tensor) -> tuple[Tensor, Tensor]:
        """What `Agent.loss` returns, from each page's loss."""
        return weighted_mean(errors, self.segment.weight), errors.detach().mean(1)
