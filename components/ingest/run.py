"""The ingest stage: parse the files that are new, then merge all of them."""

import glob
import os
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from slatewise.components.ingest.erasure import DATABASE_FILE, erased_digests
from slatewise.components.ingest.merge import TABLE_FILE, Staged, TableFacts, merge_files
from slatewise.components.ingest.plans import Plan, plan_files
from slatewise.components.ingest.review import check_coverage, check_files, is_positives_only, write_notes
from slatewise.components.ingest.scope import find_scope, up_to_now
from slatewise.components.ingest.sources import RawFile
from slatewise.components.ingest.staging import read_facts, stage_file
from slatewise.components.workdir import Stage, StageStore, code_digest, lock, stage_key
from slatewise.components.workdir.files import commit_folder
from slatewise.data_contracts.config.data import DataConfig
from slatewise.data_contracts.ingested import Ingested
from slatewise.sql.engine import literal, open_engine

MOST_PARSERS = 4
TINY_FILE_ROWS = 100


def ingest(config: DataConfig, workdir: Path) -> Ingested:
    """Bring the working folder up to date with the logs. The result is what a fresh ingest would give."""
    store, code = StageStore(workdir), code_digest(__name__)
    planned = plan_files(config)
    with lock(workdir, "ingest"), ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_PARSERS)) as pool:
        erased = erased_digests(workdir)

        def find_stage(file: RawFile, plan: Plan) -> Stage:
            reading = (file.format, file.compression, file.partitions, repr(plan))
            return store.stage("ingest-file", file.identity(), reading, erased, code)

        stages = list(pool.map(find_stage, *zip(*planned, strict=True)))
        new = {stage: job for stage, job in zip(stages, planned, strict=True) if not stage.done}
        list(pool.map(partial(_parse, erased=erased), new, new.values()))
        files = [
            Staged(file.name, plan, stage.path, read_facts(stage.path))
            for stage, (file, plan) in zip(stages, planned, strict=True)
        ]
        check_files(files, config)
        _drop_others(stages)

        # A file's name reaches the table only through its rejected rows.
        contents = [(file.folder.name, file.facts.rejected and file.name) for file in files]
        merged = store.stage("ingest", contents, config.logs.attribution_hours, config.logs.first_position)
        folder = merged.build(partial(merge_files, files, config))
        database = _publish_views(folder, workdir)

    table = TableFacts.model_validate_json((folder / TABLE_FILE).read_bytes())
    check_coverage(table)
    scope = find_scope(table.hours, config.logs)
    worst_share, worst_file = max(
        (file.facts.rejected / max(file.facts.rows, TINY_FILE_ROWS), file.name) for file in files
    )
    return Ingested(
        key=stage_key(merged.key, scope),
        folder=folder,
        database=database,
        rows=table.rows,
        columns=sorted({name for file in files if file.is_log for name in file.facts.fields}),
        worst_file=worst_file,
        worst_file_share=worst_share,
        future_rows=table.rows.accepted - sum(hour.rows for hour in up_to_now(table.hours)),
        scope=scope,
        positives_only=is_positives_only(table),
        notes=list(write_notes(files, table, scope, config)),
        samples=table.samples,
        files_parsed=len(new),
    )


def _parse(stage: Stage, job: tuple[RawFile, Plan], erased: list[str]) -> None:
    """Like `Stage.build`, without its lock: the caller holds one, so files can run side by side."""
    shutil.rmtree(stage.partial, ignore_errors=True)
    stage.partial.mkdir(parents=True)
    stage_file(*job, erased, stage.partial)
    commit_folder(stage.partial, stage.path)


def _drop_others(stages: list[Stage]) -> None:
    """Forget the files that were corrected or removed."""
    for folder in set(stages[0].path.parent.iterdir()) - {stage.path for stage in stages}:
        shutil.rmtree(folder)


def _publish_views(folder: Path, workdir: Path) -> Path:
    """Build the database beside the old one and rename it, so that a connected user blocks nothing."""
    database = workdir.absolute() / DATABASE_FILE
    draft = database.with_name(f".{uuid.uuid4().hex}.duckdb")
    patterns = {path.stem: literal(path) for path in folder.glob("*.parquet")}
    patterns["events"] = literal(f"{glob.escape(str(folder))}/events/*.parquet")
    with open_engine(database=draft) as engine:
        for name, pattern in patterns.items():
            engine.execute(f"CREATE VIEW {name} AS FROM read_parquet({pattern}, hive_partitioning = false)")
    return draft.replace(database)
