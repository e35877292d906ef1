"""Other libraries on the same first log: a LightGBM ranker, and d3rlpy's offline agents."""

import time

import numpy as np

from slatewise.components.worlds.interface import Slates, play
from slatewise.components.worlds.policies import eligible
from slatewise.components.worlds.storefront import best_items

DECAYS = np.array([0.0, 0.5, 0.75, 0.9, 0.99])
FOLDS = 4
SHORTLIST = 10  # items per category that LightGBM scores
STEPS = 2500  # of d3rlpy, before each of its two evaluations


class Counts:
    """Each user's clicks and skips by category, decayed at several rates a page."""

    def __init__(self, catalogue, users):
        self.one_hot = np.eye(catalogue.category.max() + 1, dtype=np.float32)[catalogue.category]
        self.values = np.zeros((users, self.one_hot.shape[1], 2, len(DECAYS)), dtype=np.float32)

    def add(self, page):
        outcome = np.stack([page.feedback > 0, page.feedback == 0], axis=-1)
        new = np.einsum("usc,uso->uco", self.one_hot[page.slates.items], outcome)
        self.values[page.users] = self.values[page.users] * DECAYS + new[..., None]

    def of(self, users):
        """[users, categories, 10]: the clicks, then the skips."""
        return self.values[users].reshape(len(users), -1, 2 * len(DECAYS))


def first_log(case, seed):
    """The pages of the first log, each with its users' counts before it."""
    opening, pages = play(case.world, case.world.logging_policy(), case.log_users, seed, period=0)
    counts = Counts(case.world.catalogue, case.log_users)
    for page in opening + pages:
        yield page, counts.of(page.users)
        counts.add(page)


def with_counts(case, choose):
    """A policy from `choose(crowd, counts)`."""
    counts = Counts(case.world.catalogue, case.play_users)

    def policy(crowd, rng):
        for page in crowd.pages[-1:]:
            counts.add(page)
        return choose(crowd, counts.of(crowd.users))

    return policy


def lightgbm(case, seed):
    """Yield a ranker for the next page's reward, on counts and a per-item model of the user's taste."""
    import lightgbm as lgb

    catalogue, log = case.world.catalogue, list(first_log(case, seed))
    start = time.process_time()
    counts = np.concatenate([before for _, before in log])
    items = np.concatenate([page.slates.items for page, _ in log])
    reward = catalogue.reward(np.concatenate([page.feedback for page, _ in log]))
    user = np.concatenate([page.users for page, _ in log])
    profile, size = _profile(counts), len(catalogue.category)

    affinity = np.zeros(items.shape)  # from other users' rows, so that no row sees its own label
    for held in (user % FOLDS == number for number in range(FOLDS)):
        weights = _fit_items(profile[~held], items[~held], reward[~held], size)
        affinity[held] = np.einsum("uf,usf->us", profile[held], weights[items[held]])
    weights = _fit_items(profile, items, reward, size)
    rows = _features(counts, catalogue.category[items], affinity, np.arange(catalogue.page_size))
    labels, valid = reward.ravel() / reward.max(), np.repeat(user % 10 == 0, catalogue.page_size)
    model = lgb.train(
        {
            "objective": "cross_entropy",
            "min_data_in_leaf": 100,
            "num_threads": 1,
            "seed": seed,
            "verbose": -1,
        },
        lgb.Dataset(rows[~valid], labels[~valid]),
        num_boost_round=150,
        valid_sets=[lgb.Dataset(rows[valid], labels[valid])],
        callbacks=[lgb.early_stopping(15, verbose=False)],
    )
    groups = [np.flatnonzero(catalogue.category == category) for category in np.unique(catalogue.category)]

    def choose(crowd, counts):
        affinity = _profile(counts) @ weights.T
        order = np.where(eligible(crowd), -affinity, np.inf)
        shortlist = np.hstack([group[order[:, group].argsort(axis=1)[:, :SHORTLIST]] for group in groups])
        affinity = np.take_along_axis(affinity, shortlist, axis=1)
        predicted = model.predict(
            _features(counts, catalogue.category[shortlist], affinity, 0), num_threads=1
        )
        scores = np.full(order.shape, -1.0)
        np.put_along_axis(scores, shortlist, predicted.reshape(shortlist.shape) + 1e-6 * affinity, axis=1)
        return best_items(crowd, scores)

    yield "LightGBM", time.process_time() - start, with_counts(case, choose)


def _profile(counts):
    """[users, categories + 1]: the direction of long-run clicks, and a constant."""
    clicks = counts[:, :, len(DECAYS) - 1]
    return np.column_stack(
        [clicks / (1 + np.linalg.norm(clicks, axis=1, keepdims=True)), np.ones(len(clicks))]
    )


def _fit_items(profile, items, reward, size):
    """[items, profile]: one ridge regression per item, shrunk toward the mean reward."""
    order = np.argsort(items, axis=None)
    weights = np.zeros((size, profile.shape[1]))
    mean, ridge = reward.mean(), 5.0 * np.eye(profile.shape[1])
    for item, rows in enumerate(np.split(order, np.searchsorted(items.ravel()[order], np.arange(1, size)))):
        inputs = profile[rows // items.shape[1]]
        weights[item] = np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ (reward.ravel()[rows] - mean))
    weights[:, -1] += mean
    return weights


def _features(counts, category, affinity, slot):
    """[users * items, features], for items of the given categories [users, items]."""
    own = np.take_along_axis(counts, category[..., None], axis=1)
    rate = (own[..., len(DECAYS) - 1] + 0.2) / (own[..., len(DECAYS) - 1] + own[..., -1] + 1)
    user = np.hstack([counts.sum(axis=1), counts.max(axis=1)])[:, None]
    item = np.stack(np.broadcast_arrays(affinity, rate, category, slot), axis=-1)
    rows = np.concatenate([own, user.repeat(category.shape[1], axis=1), item], axis=-1, dtype=np.float32)
    return rows.reshape(-1, rows.shape[-1])


def d3rlpy(case, seed):
    """Yield Double DQN, BCQ and CQL as they train, for a world of one item a page and one session a user."""
    import d3rlpy as d3
    import torch

    torch.set_num_threads(1)
    d3.seed(seed)
    pages, counts = zip(*first_log(case, seed), strict=True)
    actions = np.hstack([page.slates.items for page in pages])  # [users, pages]
    last = np.broadcast_to(np.arange(len(pages)) == len(pages) - 1, actions.shape).ravel()
    dataset = d3.dataset.MDPDataset(
        observations=np.log1p(np.stack(counts, axis=1)).reshape(actions.size, -1),
        actions=actions.ravel(),
        rewards=np.hstack([page.feedback for page in pages]).ravel().astype(np.float32),
        terminals=np.zeros_like(last),
        timeouts=last,
        action_size=len(case.world.catalogue.category),
    )
    configs = {
        "Double DQN": d3.algos.DoubleDQNConfig,
        "BCQ": d3.algos.DiscreteBCQConfig,
        "CQL": d3.algos.DiscreteCQLConfig,
    }
    for name, config in configs.items():
        agent = config(batch_size=256, learning_rate=3e-4, gamma=0.9, target_update_interval=500).create()
        agent.build_with_dataset(dataset)
        seconds = 0.0

        def choose(crowd, counts, agent=agent):
            return Slates(agent.predict(np.log1p(counts).reshape(len(counts), -1))[:, None])

        for step in (STEPS, 2 * STEPS):
            start = time.process_time()
            for _ in range(STEPS):
                agent.update(dataset.sample_transition_batch(agent.batch_size))
            seconds += time.process_time() - start
            yield f"d3rlpy {name}, {step:,} steps", seconds, with_counts(case, choose)


PEERS = {"lightgbm": lightgbm, "d3rlpy": d3rlpy}
