from dataclasses import replace

import polars as pl
import projects
import pytest
from toy_bundle import toy_bundle

from slatewise.components.worlds import WORLDS, true_return, write_config, write_log
from slatewise.components.worlds.interface import play
from slatewise.components.worlds.policies import BundlePolicy, RecommenderPolicy
from slatewise.components.worlds.returns import earnings
from slatewise.data_contracts.config.load import load_config

WORLD = WORLDS["default"]


def read(path, world=WORLD, seed=0, **options):
    rows = write_log(world, path, 100, seed, **options)
    log = pl.read_parquet(path)
    assert len(log) == rows
    return log


def test_a_log_follows_from_its_seed(tmp_path):
    first, again, other = (read(tmp_path / "log.parquet", seed=seed) for seed in (0, 0, 1))
    assert first.equals(again) and not first.equals(other)


def test_a_log_has_whole_pages_and_returning_users_who_see_no_repeats_in_a_session(tmp_path):
    log = read(tmp_path / "log.parquet")
    assert set(log["feedback"]) == {"skip", "click", "purchase"}
    assert set(log.group_by("request_id").len()["len"]) == {WORLD.page_size}
    assert log["session_id"].n_unique() > 1.5 * log["user_id"].n_unique()
    assert not log.select("session_id", "item_id").is_duplicated().any()
    assert log.select("user_id", "item_id").is_duplicated().any()


def test_the_true_return_is_what_the_next_periods_log_shows(tmp_path):
    log = read(tmp_path / "log.parquet", period=1)
    earned = log["feedback"].replace_strict(WORLD.catalogue.rewards).sum() / log["session_id"].n_unique()
    assert true_return(WORLD, None, 100, seed=0).value == pytest.approx(earned)


def test_a_round_brings_new_users_later_with_propensities_and_a_version(tmp_path):
    first = read(tmp_path / "first.parquet")
    served = read(tmp_path / "served.parquet", WORLDS["boredom"], period=1, bundle=toy_bundle(tmp_path))
    assert not {"propensity", "policy_version"} & set(first.columns)
    assert set(served["policy_version"]) == {"toy"}
    assert served["propensity"].unique().to_list() == pytest.approx([0.9])
    assert served["timestamp"].min() > first["timestamp"].max()
    assert not set(served["user_id"]) & set(first["user_id"])


@pytest.mark.parametrize("name", ["default", "churn"])
def test_the_config_loads(tmp_path, name):
    read(tmp_path / "log.parquet", WORLDS[name])
    config = load_config(write_config(WORLDS[name], tmp_path / "log.parquet"))
    assert config.rewards == WORLD.catalogue.rewards
    assert (config.items is not None) == (name == "churn")


def test_both_ways_to_play_a_bundle_offer_it_the_same_items(tmp_path):
    world = replace(WORLDS["churn"], items=20, repeats="allow")
    bundle = toy_bundle(tmp_path, page_size=world.page_size, rewards=world.catalogue.rewards)
    direct, public = (
        [page.slates.items.tolist() for page in play(world, load(bundle), 10, seed=0, period=1)[1]]
        for load in (BundlePolicy, RecommenderPolicy)
    )
    assert direct == public


def test_a_bundle_that_breaks_the_repeat_rule_gets_no_return(tmp_path):
    with pytest.raises(ValueError, match="repeated or expired"):
        true_return(WORLD, toy_bundle(tmp_path), 10, seed=0)


def test_both_ways_to_play_a_trained_bundle_agree(first_run):
    bundle = first_run.candidates[-1].bundle
    direct, public = (
        earnings(projects.WORLD, load(bundle), 20, seed=0).per_session
        for load in (BundlePolicy, RecommenderPolicy)
    )
    assert direct.value == public.value > 0


def test_the_marketplaces_config_has_its_grid_and_objective(tmp_path):
    read(tmp_path / "log.parquet", WORLDS["marketplace"])
    config = load_config(write_config(WORLDS["marketplace"], tmp_path / "log.parquet"))
    assert (config.page.size, config.page.columns) == (6, 2)
    assert (config.objective.value, config.objective.revenue) == (0.05, 1)


def test_both_ways_to_play_a_bundle_show_its_ad_and_a_round_logs_it(tmp_path):
    world = replace(WORLDS["marketplace"], repeats="allow")
    bundle = toy_bundle(tmp_path, page_size=world.page_size, rewards=world.catalogue.rewards)
    direct, public = (earnings(world, load(bundle), 20, seed=0) for load in (BundlePolicy, RecommenderPolicy))
    assert direct.parts["revenue"].value == public.parts["revenue"].value > 0
    ads = read(tmp_path / "log.parquet", world, bundle=bundle).filter("is_ad")
    assert set(ads["position"]) == {1}
    assert ads["propensity"].unique().to_list() == pytest.approx([0.81])
