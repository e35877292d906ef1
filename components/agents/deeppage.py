"""DeepPage: choose a page's items and their cells together (Zhao et al., RecSys 2018).

An encoder reads earlier pages as pictures, a transposed convolution draws a proto-page, and each cell takes
the free candidate that scores best with its proto-vector. The critic convolves the page that results.
"""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from slatewise.components.agents.agent import Agent, Choice, LearnerSettings, Segment
from slatewise.components.agents.lesson import Lesson, actor_losses
from slatewise.components.agents.networks import (
    SIZE,
    Effects,
    ItemReader,
    UserReader,
    browsed,
    latest,
    recent_pages,
    silent,
    vectors,
)
from slatewise.components.agents.placement import Layout, Page
from slatewise.components.model.features import WIDTH, Vocabulary
from slatewise.components.model.response import ResponseModel
from slatewise.components.model.runtime import lookup, pick

PAGES, PRIOR_ITEMS = 3, 4
ITEM, CATEGORY, FEEDBACK, CHANNELS = 10, 4, 2, 8


class DeepPageSettings(LearnerSettings):
    steps: int = Field(default=400, ge=1, description="Gradient steps against the simulator.")
    align: float = Field(
        default=0.002, ge=0, description="How hard proto-vectors are pulled to the items shown."
    )
    layout: bool = Field(default=True, description="False treats the page as a ranked list.")


def similarity(proto: Tensor, items: Tensor) -> Tensor:
    """[B, P, K]: the cosine of each proto-vector with each item, times the proto-vector's length."""
    return proto @ normalize(items, dim=2).transpose(1, 2)


def alignment_losses(proto: Tensor, shown: Tensor) -> Tensor:
    return (proto - normalize(shown.detach(), dim=2)).square().sum((1, 2))


def attend(hidden: Tensor, scores: Tensor, present: Tensor, initial: Tensor) -> Tensor:
    """The weighted mean of the present pages' states [B, T, H], or `initial` where there are none."""
    weights = (scores - 1e4 * (1 - present)).softmax(1)
    return torch.where(present[:, :1] > 0, (weights.unsqueeze(2) * hidden).sum(1), initial)


class GridReader(nn.Module):
    """[B, SIZE] from a page [B, P, width], by a convolution over the grid."""

    def __init__(self, width: int, shape: tuple[int, int], layout: bool) -> None:
        super().__init__()
        self.shape, self.layout = shape, layout
        rows, columns = (min(side, 1 + layout) for side in shape)
        self.convolution = nn.Conv2d(width, CHANNELS, (rows, columns))
        self.dense = nn.Linear(CHANNELS * ((shape[0] - rows + 1) * (shape[1] - columns + 1)) ** layout, SIZE)

    def forward(self, page: Tensor) -> Tensor:
        cells = pad(page, (0, 0, 0, self.shape[0] * self.shape[1] - page.shape[1]))
        maps = self.convolution(cells.transpose(1, 2).reshape(-1, self.convolution.in_channels, *self.shape))
        read: Tensor = self.dense(maps.relu().flatten(1) if self.layout else maps.relu().mean((2, 3)))
        return read


class PageEncoder(nn.Module):
    def __init__(self, base: ResponseModel, shape: tuple[int, int], layout: bool) -> None:
        super().__init__()
        self.item = nn.Linear(WIDTH, ITEM)
        self.category = Vocabulary(base.space.log.categories[: base.space.groups], CATEGORY, spread=1.0)
        self.feedback = nn.Parameter(torch.randn(3, FEEDBACK))
        self.prior = nn.GRU(ITEM, SIZE, batch_first=True)
        self.page = GridReader(ITEM + CATEGORY + FEEDBACK, shape, layout)
        self.pages = nn.GRU(SIZE, SIZE, batch_first=True)
        self.attention = nn.Linear(SIZE, 1)

    def forward(self, base: ResponseModel, window: Tensor) -> Tensor:
        items = browsed(base, window)
        initial = self.prior(self.item(vectors(base, latest(items, items > 0, PRIOR_ITEMS))).tanh())[1]
        pages, turn = recent_pages(base, window, PAGES), torch.arange(PAGES, device=window.device)
        count = (pages[:, :, -1] != 0).long().sum(1, keepdim=True)
        pages = pick(pages, (turn + PAGES - count) % PAGES)  # the missing pages go last
        shown = base.items(pages.abs().long())
        feedback = lookup(self.feedback, pages.sign().long() + 1)
        cells = torch.cat([self.item(shown.vector), self.category(shown.group), feedback], 3).tanh()
        hidden = self.pages(self.page(cells.flatten(0, 1)).reshape(-1, PAGES, SIZE), initial)[0]
        return attend(hidden, self.attention(hidden)[..., 0], (turn < count).float(), initial[0])


class DeepPage(Agent):
    Settings = DeepPageSettings

    def __init__(self, base: ResponseModel, settings: DeepPageSettings) -> None:
        super().__init__(base, settings)
        self.settings, self.layout = settings, Layout(base, by_attention=settings.layout)
        columns = min(base.space.log.page_columns, self.size)
        shape = -(-self.size // columns), columns
        self.encoder = PageEncoder(base, shape, settings.layout)
        self.actor_user, self.actor_items = UserReader(base), ItemReader(base)
        self.shared = silent(SIZE, SIZE)  # the part of the proto-vector that all cells have in common
        self.decoder = nn.ConvTranspose2d(SIZE, SIZE, shape if settings.layout else 1, bias=False)
        nn.init.zeros_(self.decoder.weight)
        self.user, self.items, self.effects = UserReader(base), ItemReader(base), Effects()
        self.values = nn.Linear(SIZE, 2)
        self.page, self.together = GridReader(SIZE, shape, settings.layout), Effects(1)

    def proto_page(self, choice: Choice) -> Tensor:
        """[B, P, SIZE]"""
        state = (self.encoder(self.base, choice.view.window) + self.actor_user(choice)).relu()
        cells = self.decoder(state[:, :, None, None]).flatten(2).transpose(1, 2)[:, : self.size]
        proto: Tensor = (cells + self.shared(state).unsqueeze(1)).tanh()
        return proto.expand(-1, self.size, -1)

    def _earnings(self, choice: Choice, future: Tensor) -> Tensor:
        """[B, P, K] of each candidate in each cell, given what a click on it adds later."""
        earnings = (choice.reward / self.unit).unsqueeze(1) + choice.click.unsqueeze(1) * future
        return earnings * self.layout.attention.unsqueeze(1)

    def act(self, choice: Choice) -> Tensor:
        scores = self._earnings(choice, similarity(self.proto_page(choice), self.actor_items(choice)))
        page = Page(self.layout, choice.items.group, choice.penalty, neighbours=self.settings.layout)
        for slot, _ in page:
            page.place(slot, scores[:, slot])
        return page.finish()

    def loss(self, segment: Segment, target: Agent) -> tuple[Tensor, Tensor]:
        lesson = Lesson(self, segment, self.settings.discount)
        choice, user = lesson.choice, self.user(lesson.choice)
        shown = self.items(lesson.shown)
        picture = (shown * lesson.shown.click.unsqueeze(2)).detach().requires_grad_()
        together = self.together(user, self.page(picture).unsqueeze(1))[..., 0]
        terms = torch.cat([lesson.terms(self.effects(user, shown)), lesson.now(together)], 2)
        errors = lesson.critic_errors(self.values(user.relu()), terms)

        slope = torch.autograd.grad(together.sum(), picture, retain_graph=True)[0]
        with torch.no_grad():
            items = self.items(choice)
            on_show, on_click = self.effects(user, items).unsqueeze(1).unbind(3)
            worth = self._earnings(choice, on_click) + on_show
            worth = worth + slope @ (items * choice.click.unsqueeze(2)).transpose(1, 2)
        proto, embedded = self.proto_page(choice), self.actor_items(choice)
        scores = self._earnings(choice, similarity(proto, embedded))
        actor = actor_losses(scores, worth, choice.penalty.unsqueeze(1)).mean(1)
        actor = (
            actor + self.settings.align * alignment_losses(proto, pick(embedded, lesson.picks)) / self.size
        )
        return lesson.result(errors + lesson.now(actor))
