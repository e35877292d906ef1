"""Ingest, validation and trajectories against bare DuckDB converting and sessionising the same log.

    python tests/benchmarks/ingest_speed.py ROWS [--files N] [--no-baseline]

With several files, one a day, it then adds one more day and times the ingest of that.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

PAGE = 10
DAYS = 30


def write_log(path, first, last, rows):
    """Rows `first` to `last` of a log in time order: pages of ten, in visits of five pages."""
    page_gap_us = DAYS * 86400_000_000 * PAGE // rows
    duckdb.sql(f"""
        COPY (
            SELECT 'u' || hash(i // 50) % {rows // 200} AS user_id,
                'i' || (100000 * (hash(i) % 1000000 / 1e6) ** 3)::INT AS item_id,
                strftime(make_timestamp(1767225600000000 + (i // {PAGE}) * {page_gap_us}),
                    '%Y-%m-%dT%H:%M:%SZ') AS timestamp,
                'r' || i // {PAGE} AS request_id,
                i % {PAGE} AS position,
                CASE WHEN hash(i, 1) % 10 = 0 THEN 'click' ELSE 'skip' END AS feedback
            FROM range({first}, {last}) t(i)
        ) TO '{path}'
    """)


def baseline(folder):
    duckdb.sql(f"COPY (FROM '{folder}/logs/*.csv') TO '{folder}/bare.parquet' (COMPRESSION zstd)")
    duckdb.sql(f"""
        COPY (
            SELECT *, sum(starts) OVER (PARTITION BY user_id ORDER BY timestamp) AS session
            FROM (
                SELECT *, coalesce(timestamp - lag(timestamp) OVER (PARTITION BY user_id ORDER BY timestamp)
                    > INTERVAL 30 MINUTE, true)::INT AS starts
                FROM '{folder}/bare.parquet'
            )
        ) TO '{folder}/sessions.parquet' (COMPRESSION zstd)
    """)
    return {}


def slatewise(folder, ingest_only=False):
    from slatewise.components.ingest import ingest
    from slatewise.components.trajectories import build_trajectories
    from slatewise.components.validation import validate
    from slatewise.data_contracts.config.load import load_config

    config, start = load_config(folder / "logs"), time.perf_counter()
    ingested = ingest(config, folder / "work")
    result = {"files_parsed": ingested.files_parsed, "ingest": time.perf_counter() - start}
    result["ingest_cpu_seconds"] = time.process_time()
    for stage in () if ingest_only else (validate, build_trajectories):
        start = time.perf_counter()
        stage(ingested, config, Path(tempfile.mkdtemp(dir=folder)))
        result[stage.__name__] = time.perf_counter() - start
    return result


JOBS = {"baseline": baseline, "slatewise": slatewise, "one_more_day": lambda folder: slatewise(folder, True)}


def measure(job, folder):
    """Run in a process of its own, so that imports count and the peak memory is the job's."""
    subprocess.run([sys.executable, __file__, "0", "--job", job, "--folder", folder], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int)
    parser.add_argument("--files", type=int, default=1)
    parser.add_argument("--no-baseline", action="store_true")
    parser.add_argument("--job", choices=JOBS, help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.job:
        start = time.perf_counter()
        result = JOBS[arguments.job](arguments.folder)
        usage = resource.getrusage(resource.RUSAGE_SELF)
        result |= {
            "seconds": time.perf_counter() - start,
            "cpu_seconds": usage.ru_utime + usage.ru_stime,
            "peak_mb": usage.ru_maxrss / 1024,
        }
        print(
            arguments.job, json.dumps({name: round(value, 1) for name, value in result.items()}), flush=True
        )
        return
    rows, files = arguments.rows, arguments.files
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "logs").mkdir()

        def write_file(index):
            first, last = (rows * day // files // PAGE * PAGE for day in (index, index + 1))
            write_log(f"{folder}/logs/{index:02}.csv", first, last, rows)

        for index in range(files):
            write_file(index)
        if not arguments.no_baseline:
            measure("baseline", folder)
        measure("slatewise", folder)
        if files > 1:
            write_file(files)
            measure("one_more_day", folder)


if __name__ == "__main__":
    main()
