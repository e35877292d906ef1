"""The worlds of the benchmark, and how many users each gives to logs and to measurement."""

from dataclasses import dataclass

from slatewise.components.worlds import WORLDS, Marketplace, Storefront, write_log
from slatewise.components.worlds.interface import Policy, World
from slatewise.components.worlds.returns import earnings

from . import marketplace_oracle, oracles
from .records import Truth
from .sardine_world import Sardine, greedy_oracle


@dataclass(frozen=True)
class Case:
    world: World
    log_users: int
    play_users: int
    ceilings: dict[str, Policy]  # oracles, by name
    explores: bool = True  # whether the first log covers the catalogue and hides nothing

    def write_log(self, path, seed, round_=0, bundle=None):
        """Round 0 is the first log. Each later one has a third as many users."""
        users = self.log_users // 3 if round_ else self.log_users
        return write_log(self.world, path, users, seed, period=round_, bundle=bundle)

    def references(self):
        return {"uniform": oracles.uniform, "logging": self.world.logging_policy()} | self.ceilings

    def truth(self, policy, seed, round_=0):
        """What a policy earns from fresh users in the period after a round."""
        earned = earnings(self.world, policy, self.play_users, seed, period=round_ + 1)
        return Truth(
            reward=earned.per_session.value,
            error=earned.per_session.standard_error,
            per_page=earned.per_page.value,
            per_user=earned.per_user.value,
            sessions=earned.sessions_per_user.value,
            pages=earned.pages_per_session.value,
            parts={name: part.value for name, part in earned.parts.items()},
        )


CEILINGS = {
    Storefront: {"greedy oracle": oracles.greedy, "far-sighted oracle": oracles.far_sighted},
    Marketplace: marketplace_oracle.ORACLES,
}
CASES = {
    "single": Case(Sardine("SingleItem-BoredInf-v0"), 3000, 300, {"greedy oracle": greedy_oracle}),
    "slate": Case(Sardine("SlateTopK-Bored-v0"), 1000, 300, {"greedy oracle": greedy_oracle}),
} | {
    name: Case(
        world,
        world.users,
        2000,
        CEILINGS[type(world)],
        explores=world.logging_random >= 0.05 and not world.logging_insight,
    )
    for name, world in WORLDS.items()
}
