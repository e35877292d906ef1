"""UserSim's adversarial losses (Zhao et al., WWW 2021).

The discriminator is the response model, whose logits are [..., 2, K]: a real and a fake half of K
feedback classes, under one softmax. The generator imitates the logging policy's item vectors.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from slatewise.components.model.batches import Batch
from slatewise.components.model.features import WIDTH
from slatewise.components.model.response import ResponseModel
from slatewise.components.model.runtime import combine, take
from slatewise.components.model.summary import HIDDEN

REAL, FAKE = 0, 1
LAMBDA, ALPHA, BETA = 0.3, 0.7, 0.7
PRETRAINING = 0.3  # the share of training that uses the supervised losses alone
GAME_WEIGHT = 0.03  # of the discriminator's unsupervised loss; at 1 it wrecks the feedback predictions
GENERATED = 256  # rows of a batch that get a generated twin


def log_half(logits: Tensor, half: int) -> Tensor:
    """log P_real or log P_fake."""
    return logits.logsumexp(-1).log_softmax(-1)[..., half]


def discriminator_losses(real: Tensor, fake: Tensor, feedback: Tensor) -> tuple[Tensor, Tensor]:
    """(unsupervised, supervised) of real rows and their generated twins.

    The supervised loss of the real rows is the ordinary one, which `Fit` adds for the whole batch.
    """
    unsupervised = -log_half(real, REAL).mean() - log_half(fake, FAKE).mean()
    return unsupervised, LAMBDA * cross_entropy(fake[:, FAKE], feedback)


def generator_losses(fake: Tensor, generated: Tensor, logged: Tensor) -> tuple[Tensor, Tensor]:
    """(unsupervised, supervised). The logged vectors are fixed, or all of them could shrink together."""
    return log_half(fake, FAKE).mean(), (logged.detach() - generated).square().sum(-1).mean()


class Adversary:
    """The generator and its optimiser. Calling it takes its step and returns its share of the loss."""

    def __init__(self, device: torch.device, beta: float = BETA) -> None:
        self.beta = beta
        layers = nn.Linear(HIDDEN, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, WIDTH)
        self.generator = nn.Sequential(*layers).to(device)
        self.optimizer = torch.optim.Adam(self.generator.parameters(), 1e-3, fused=True)

    def generate(self, users: Tensor, logged: Tensor) -> Tensor:
        """Item vectors within the range of the logged ones, since the generator's loss has no lower bound."""
        return torch.tanh(self.generator(users)) * logged.abs().max()

    def __call__(self, model: ResponseModel, batch: Batch, done: float) -> Tensor:
        twins = torch.randperm(len(batch.rows), device=batch.who.device)[:GENERATED]
        # The game trains the discriminator's last layers only; the state and items answer to feedback alone.
        view, logged = combine(Tensor.detach, batch.view), combine(Tensor.detach, take(batch.items, twins))
        who = batch.who[twins]
        generated = self.generate(view.user[who], logged.vector)
        # The cut lets one pass through the discriminator serve both players, with separate gradients.
        offered = generated.detach().requires_grad_()
        seats = take(batch.seats, twins)
        real, fake = (
            model.logits(view, who, items, seats).classes
            for items in (logged, logged._replace(vector=offered))
        )
        adversarial = float(done > PRETRAINING)

        unsupervised, supervised = generator_losses(fake, offered, logged.vector)
        loss = adversarial * unsupervised + self.beta * supervised
        self.optimizer.zero_grad()
        generated.backward(torch.autograd.grad(loss, offered, retain_graph=True))
        self.optimizer.step()

        unsupervised, supervised = discriminator_losses(real, fake, batch.feedback[twins])
        return adversarial * GAME_WEIGHT / ALPHA * unsupervised + supervised
