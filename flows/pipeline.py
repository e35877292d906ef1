"""The pipeline, from logs to a published policy. It is written once and needs no Prefect."""

import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import get_args

from filelock import Timeout

from slatewise.components.registry import Registry
from slatewise.components.workdir import Stage, StageStore, code_digest, lock, stage_key, write_atomic
from slatewise.components.workdir.lineage import Lineage, today
from slatewise.components.workdir.runs import RUN_LOCK, prune
from slatewise.data_contracts.config import Config
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.ingested import VALIDATION_FILE, Ingested, RejectedRow
from slatewise.data_contracts.results import GateReport, Role
from slatewise.data_contracts.summary import Candidate, Summary
from slatewise.flows import findings, jobs
from slatewise.flows.failures import is_disk_full
from slatewise.flows.jobs import BASE_AGENT, Plan, Training
from slatewise.flows.ledger import Ledger
from slatewise.flows.project import Order
from slatewise.flows.release import deliver_champion, publish
from slatewise.flows.runner import Runner, Watcher
from slatewise.flows.workers import StoppedError

MEANING = {"features", "rewards", "objective", "page"}  # config keys that shape trajectories and models


class InvalidDataError(InputError):
    """The logs could not be read, or broke their contract."""


def run_pipeline(config: Config, workdir: Path, *, until: str | None = None) -> Summary:
    """Run the stages one after another in this process, with no Prefect."""
    return Run(Order(config, workdir.absolute(), until), Runner()).execute(jobs.plan_agents(config))


@contextmanager
def exclusive(workdir: Path, watcher: Watcher) -> Iterator[None]:
    """Wait until no other run uses the working folder."""
    try:
        turn = lock(workdir, RUN_LOCK)
        held = turn.acquire(blocking=False)
    except Timeout:
        watcher.say(f"Waiting for another run on {workdir} to end.")
        held = turn.acquire()
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise InputError(f"Cannot work in {workdir}: {error.strerror}. Choose another --workdir.") from error
    with held:
        yield


def _code(component: str) -> str:
    return code_digest(f"slatewise.components.{component}")


class Run:
    """One pass over the stages. `ledger.summary` grows as they finish."""

    plan: Plan
    _lineage: Lineage  # this and the sample of rejected rows come with the ingested data
    _rejected: list[RejectedRow]

    def __init__(self, order: Order, runner: Runner) -> None:
        self.order, self.config, self.workdir, self.runner = order, order.config, order.workdir, runner
        self.ledger = Ledger(self.workdir, runner)
        self._reach = order.stages
        self._store = StageStore(self.workdir)
        self._registry = Registry(self.workdir)

    def execute(self, plan: Plan) -> Summary:
        self.plan = plan
        with exclusive(self.workdir, self.runner.watcher):
            # A new ledger, so that ids follow the order in which runs get their turn.
            self.ledger = Ledger(self.workdir, self.runner)
            self.order.remember()
            try:
                if trajectories := self._prepare_data():
                    self._learn(trajectories)
            except BaseException:
                self.runner.abandon()
                raise
            self._lineage.save()
            complete = "publish" in self._reach
            if not complete:
                stopped = f"Stopped after {self._reach[-1]}, as asked."
                self.ledger.note(decision=" ".join(filter(None, [self.ledger.summary.decision, stopped])))
            self._close(report=complete)
            if complete and self.config.release.export:
                self.ledger.step("deliver", partial(deliver_champion, self.workdir))
        return self.ledger.summary

    def _prepare_data(self) -> Stage | None:
        config = self.config
        try:
            ingested = self._ingest()
            if "validate" in self._reach:
                self._validate(ingested)
            if "trajectories" not in self._reach:
                return None
            meaning = config.model_dump(include=MEANING), config.logs.session_gap_minutes
            stage = self._store.stage("trajectories", ingested.key, meaning, _code("trajectories"))
            return self.ledger.build(stage, partial(jobs.make_trajectories, ingested, config))
        except InputError as error:
            if "validate" not in self.ledger.folders:
                raise InvalidDataError(error) from error
            self.ledger.note(decision=f"The run stopped before training. {error}")
            self._close(report=True)
            raise InvalidDataError(f"{error}\nReport: {self.ledger.summary.report}") from error

    def _ingest(self) -> Ingested:
        work = partial(jobs.ingest_logs, self.config, self.workdir)
        earlier = set(self.workdir.glob("stages/ingest/*"))

        def ingest() -> Ingested:
            ingested = self.runner.call(work)
            if ingested.folder in earlier and not ingested.files_parsed:
                self.ledger.reused.append("ingest")
            return ingested

        ingested = self.ledger.step("ingest", ingest)
        self.ledger.folders["ingest"] = ingested.folder
        self.ledger.note(**findings.from_ingest(ingested, self.order.notes))
        self._rejected = ingested.samples
        self._lineage = Lineage(self.workdir, ingested.key)
        return ingested

    def _validate(self, ingested: Ingested) -> None:
        config, previous = self.config, self._lineage.predecessor("validate")
        moment = today(), previous is None  # the same rows grow stale, but not on a first run
        stage = self._heir(
            "validate", _code("validation"), None, ingested.key, config.validation, config.rewards, moment
        )
        work = partial(jobs.validate_logs, ingested, config, previous.path if previous else None)
        try:
            self.ledger.build(stage, work)
        except InputError:
            if (stage.partial / VALIDATION_FILE).exists():
                self.ledger.folders["validate"] = stage.partial
            raise
        self.ledger.note(
            warnings=[check.detail for check in findings.data_checks(stage.path) if not check.passed]
        )

    def _learn(self, trajectories: Stage) -> None:
        if "simulator" not in self._reach:
            return
        ledger = self.ledger
        fitting = {
            role: self.runner.branch(partial(self._simulate, trajectories, role)) for role in get_args(Role)
        }
        candidates = self._train_agents(trajectories, fitting) if "train" in self._reach else []
        simulators = {role: future.result() for role, future in fitting.items()}
        accuracy = findings.accuracy(simulators["train"].path, ledger.summary.positives_only)
        ledger.note(simulator=accuracy, candidates=candidates or None)
        if "gate" in self._reach:
            gate = self._gate(trajectories, simulators, candidates)
            ledger.note(**findings.from_gate(gate, candidates, self._registry.status()))
            if "publish" in self._reach:
                release = partial(publish, gate, ledger.summary, self.config.release, self.workdir)
                ledger.note(**ledger.step("publish", release))

    def _simulate(self, trajectories: Stage, role: Role) -> Stage:
        name, recipe = f"simulator.{role}", self._recipe("simulator", self.config.simulator)
        parent = self._lineage.parent(name, recipe)
        work = partial(
            jobs.fit_simulator, trajectories.path, role, self.config, parent.path if parent else None
        )
        return self.ledger.build(self._heir(name, recipe, parent, trajectories.key), work, resume=True)

    def _train_agents(self, trajectories: Stage, fitting: dict[Role, Future[Stage]]) -> list[Candidate]:
        base = self.runner.branch(partial(self._train, BASE_AGENT, trajectories, {}, None))

        def train(agent: str) -> Stage:
            if agent == BASE_AGENT:
                return base.result()
            simulators: dict[Role, Stage] = {role: fitting[role].result() for role in ("train", "select")}
            return self._train(agent, trajectories, simulators, base.result())

        candidates = [self.runner.branch(partial(self._candidate, agent, train)) for agent in self.plan]
        for needed in (*fitting.values(), base):  # every agent builds on these, so their failure is the run's
            needed.result()
        return [candidate.result() for candidate in candidates]

    def _train(
        self, agent: str, trajectories: Stage, simulators: dict[Role, Stage], base: Stage | None
    ) -> Stage:
        name, recipe = f"train.{agent}", self._recipe("agents", self.plan[agent])
        parent = self._lineage.parent(name, recipe)
        upstream = [stage.key for stage in (trajectories, *simulators.values(), base) if stage]
        work = Training(
            agent=agent,
            overrides=self.config.training.get(agent, {}),
            plugin=self.config.plugins.get(agent),
            trajectories=trajectories.path,
            simulators={role: stage.path for role, stage in simulators.items()},
            base=base.path if base else None,
            parent=parent.path if parent else None,
            seed=self.config.seed,
            device=self.config.device,
        )
        return self.ledger.build(self._heir(name, recipe, parent, upstream), work, resume=True)

    def _candidate(self, agent: str, train: Callable[[str], Stage]) -> Candidate:
        """Train and export one agent. Its failure leaves the others standing."""
        try:
            trained = train(agent)
            report = findings.training(trained.path)
            if report.status == "skipped" or "export" not in self._reach:
                return Candidate(name=agent, status=report.status, reason=report.reason)
            stage = self._store.stage(f"export.{agent}", trained.key, _code("export"))
            bundle = self.ledger.build(stage, partial(jobs.export_agent, trained.path)).path
            return Candidate(name=agent, status="trained", bundle=bundle, version=findings.version(bundle))
        except Exception as error:
            # Neither is the agent's fault, and a gate without it could promote another.
            if isinstance(error, StoppedError) or is_disk_full(error, self.workdir):
                raise
            log = self.ledger.folder / f"{agent}.log"
            write_atomic(log, traceback.format_exc())
            cause = str(error).strip().partition("\n")[0]
            return Candidate(
                name=agent, status="failed", reason=f"{type(error).__name__}: {cause} (see {log})"
            )

    def _gate(
        self, trajectories: Stage, simulators: dict[Role, Stage], candidates: list[Candidate]
    ) -> GateReport:
        config, status = self.config, self._registry.status()
        bundles = {candidate.name: candidate.bundle for candidate in candidates if candidate.bundle}
        if not bundles:
            raise RuntimeError(f"No agent could be exported. {candidates[0].name}: {candidates[0].reason}")
        upstream = [stage.key for stage in (trajectories, *simulators.values())]
        entrants = [bundle.name for bundle in bundles.values()]
        contest = stage_key(upstream, entrants, config.gate, config.seed, _code("evaluation"))

        # A rerun keeps its first incumbent, unless a winner would go live without facing today's champion.
        incumbent = self._lineage.origins.incumbents.get(contest, status.champion)
        earlier = self._store.stage("gate", contest, incumbent)
        if not earlier.done or findings.winning_version(earlier.path) not in (None, *status.releases):
            incumbent = status.champion
        self._lineage.record_incumbent(contest, incumbent)

        folders = {role: stage.path for role, stage in simulators.items()}
        champion = self._registry.bundle(incumbent) if incumbent else None
        work = partial(jobs.judge, trajectories.path, folders, bundles, champion, config)
        return findings.gate_report(
            self.ledger.build(self._store.stage("gate", contest, incumbent), work).path
        )

    def _recipe(self, component: str, settings: object) -> str:
        """All that shapes a model except its data."""
        shape = self.config.model_dump(include={*MEANING, "seed", "device"})
        return stage_key(_code(component), settings, shape)

    def _heir(self, name: str, recipe: str, parent: Stage | None, *upstream: object) -> Stage:
        """A stage that continues from `parent`, and from which a run on later data may continue."""
        stage = self._store.stage(name, recipe, parent and parent.key, upstream)
        self._lineage.offer(stage, recipe)
        return stage

    def _close(self, *, report: bool) -> None:
        ledger = self.ledger
        if report:
            ledger.tally()
            ledger.note(report=ledger.folder / "report.html")
            ledger.step(
                "report",
                partial(self.runner.call, partial(jobs.report, ledger.summary, self.workdir, self._rejected)),
            )
        ledger.save()
        prune(self.workdir, self.config.retention.runs, spare=ledger.keys)
