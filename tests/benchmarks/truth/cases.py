"""The worlds of the benchmark, and how many users each gives to logs and to measurement."""

from dataclasses import dataclass

from slatewise.components.worlds import WORLDS, write_config, write_log
from slatewise.components.worlds.interface import Policy, World

from . import oracles
from .sardine_world import Sardine, greedy_oracle


@dataclass(frozen=True)
class Case:
    world: World
    log_users: int
    play_users: int
    oracles: dict[str, Policy]
    explores: bool = True  # whether the first log covers the catalogue and hides nothing

    def write_first_log(self, folder, seed):
        """Return the path of the log's config."""
        write_log(self.world, folder / "log.parquet", self.log_users, seed)
        return write_config(self.world, folder / "log.parquet")


CASES = {
    "single": Case(Sardine("SingleItem-BoredInf-v0"), 3000, 300, {"greedy oracle": greedy_oracle}),
    "slate": Case(Sardine("SlateTopK-Bored-v0"), 1000, 300, {"greedy oracle": greedy_oracle}),
} | {
    name: Case(
        world,
        world.users,
        2000,
        {"greedy oracle": oracles.greedy, "far-sighted oracle": oracles.far_sighted},
        explores=world.logging_random >= 0.05 and not world.logging_insight,
    )
    for name, world in WORLDS.items()
}
