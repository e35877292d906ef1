"""Finding the files of a source, on disk or on S3-compatible storage, and opening them."""

import glob
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.fs

from slatewise.components.workdir import file_digest
from slatewise.data_contracts.errors import InputError

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".tab", ".inter", ".item", ".user"), "delimited"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".duckdb", ".ddb", ".db"), "duckdb"),
    **dict.fromkeys((".xlsx", ".xls", ".zip", ".xz", ".tar"), "unreadable"),  # refused, never passed over
}
SERVED_NAME = re.compile(r"(impressions|feedback)-\d{8}T\d\d-.+\.jsonl(\.\w+)?")
GLOB_CHARACTER = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class RawFile:
    name: str  # a path, or an s3:// address
    version: str | None = None  # of a remote file: its size and time of change

    @property
    def compression(self) -> str | None:
        return COMPRESSIONS.get(PurePosixPath(self.name.lower()).suffix)

    @property
    def format(self) -> str | None:
        path = PurePosixPath(self.name.lower())
        return FORMATS.get((path.with_suffix("") if self.compression else path).suffix)

    @property
    def served(self) -> str | None:
        """`impressions` or `feedback`, for a file that `slatewise serve` wrote."""
        match = SERVED_NAME.fullmatch(Path(self.name).name)
        return match[1] if match else None

    @property
    def partitions(self) -> dict[str, str]:
        """The columns that folders such as `day=2026-03-01/` stand for."""
        pairs = (folder.split("=", 1) for folder in Path(self.name).parent.parts if "=" in folder[1:])
        return {name: unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for name, value in pairs}

    def identity(self) -> object:
        """What changes when the content does. A remote file is not downloaded to find out."""
        if self.version:
            return self.name, self.version
        try:
            log = Path(f"{self.name}.wal")  # DuckDB keeps recent writes beside the database
            return file_digest(Path(self.name)), log.exists() and file_digest(log)
        except OSError as error:
            raise InputError(f"{self.name} cannot be read: {error.strerror}.") from None

    def fetch(self, scratch: Path, encoding: str) -> Path:
        """A local, uncompressed, UTF-8 copy, or the file itself where it is one already."""
        recode = self.format not in ("parquet", "duckdb") and encoding.lower() not in ("utf-8", "utf8")
        if not (self.version or self.compression or recode):
            return Path(self.name)
        system = _s3() if self.version else pyarrow.fs.LocalFileSystem()
        copy = scratch / "fetched"
        try:
            stream = system.open_input_stream(self.name.removeprefix("s3://"), compression=self.compression)
            with stream, copy.open("wb") as target:
                source = pa.transcoding_input_stream(stream, encoding, "utf-8") if recode else stream
                shutil.copyfileobj(source, target, 1 << 22)
        except UnicodeError as error:
            raise InputError(f"{self.name} is not {encoding} text ({error}). Correct `encoding`.") from None
        except OSError as error:
            raise InputError(
                f"{self.name} cannot be read to its end ({error}), so none of it was taken. "
                "If it is truncated or still being written, replace it or run again when it is whole."
            ) from None
        return copy


def find_files(paths: list[str], key: str) -> list[RawFile]:
    """The files that the setting `key` names, each once, in order of name."""
    files: set[RawFile] = set()
    for path in paths:
        if not (found := list_files(path)):
            raise InputError(
                f"{key}: there is no CSV, TSV, JSON Lines, Parquet or DuckDB file at {path}. Check the path."
            )
        files.update(found)
    return sorted(files, key=lambda file: file.name)


def list_files(path: str) -> list[RawFile]:
    """A file as it is; of a folder or glob, the data files, without hidden ones and `_SUCCESS` marks."""
    if path.startswith("s3://"):
        return _list_remote(path)
    if "://" in path:
        raise InputError(f"{path}: logs are read from local paths and s3:// addresses only.")
    if Path(path).is_file():
        return [RawFile(path)]
    matches = [path] if Path(path).is_dir() else glob.glob(path, recursive=True)  # noqa: PTH207
    named = set() if path.endswith("*") else set(matches)  # a glob such as *.log says which files are logs
    files = (RawFile(name) for match in matches for name in _walk(Path(match)))
    return [file for file in files if file.format or file.name in named]


def _walk(path: Path) -> Iterator[str]:
    if not path.is_dir():
        yield str(path)
        return
    for child in path.iterdir():
        is_workdir = (child / "stages").is_dir() and (child / "locks").is_dir()
        if not _is_hidden(child.name) and not is_workdir:
            yield from _walk(child)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_", "~$"))


def _list_remote(address: str) -> list[RawFile]:
    pattern = address.removeprefix("s3://").rstrip("/")
    folder = (
        GLOB_CHARACTER.split(pattern)[0].rpartition("/")[0] if GLOB_CHARACTER.search(pattern) else pattern
    )
    try:
        system = _s3()
        single = system.get_file_info(pattern) if folder == pattern else None
        if single is not None and single.is_file:
            return [_remote_file(single)]
        entries = system.get_file_info(pyarrow.fs.FileSelector(folder, recursive=True, allow_not_found=True))
    except OSError as error:
        raise InputError(
            f"{address} cannot be listed: {error}. Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, "
            "AWS_REGION and AWS_ENDPOINT_URL."
        ) from None
    wanted = re.compile(_glob_regex(pattern) + "(/.*)?")
    return [
        _remote_file(entry)
        for entry in entries
        if entry.is_file and wanted.fullmatch(entry.path) and RawFile(entry.path).format
        if not any(map(_is_hidden, entry.path.removeprefix(folder).split("/")))
    ]


def _glob_regex(pattern: str) -> str:
    wildcards = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    pieces = re.split(r"(\*\*/?|\*|\?|\[[^]]+\])", pattern)
    return "".join(
        wildcards.get(piece, piece.replace("[!", "[^")) if index % 2 else re.escape(piece)
        for index, piece in enumerate(pieces)
    )


def _remote_file(entry: pyarrow.fs.FileInfo) -> RawFile:
    return RawFile(f"s3://{entry.path}", f"{entry.size} {entry.mtime_ns}")


def _s3() -> pyarrow.fs.S3FileSystem:
    """Credentials come from the standard AWS variables, files and roles."""
    return pyarrow.fs.S3FileSystem(
        endpoint_override=os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"),
        region=os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"),
    )
