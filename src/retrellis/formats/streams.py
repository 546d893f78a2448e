"""Reading and writing files, pipes and gzip alike, also for formats that must seek."""

import gzip
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, cast

from retrellis.errors import FormatError, RetrellisError
from retrellis.file_names import Spellings
from retrellis.files import digest_file, read_text, replacing
from retrellis.ownership import InputFiles, Ledger, has_content, refuse_obstacles

STANDARD_STREAM = Path("-")
STANDARD_INPUT = Path("/dev/stdin")  # we read it ourselves, since Windows has no such file

GZIP_ERRORS = EOFError, zlib.error, gzip.BadGzipFile
_GZIP_MAGIC = b"\x1f\x8b\x08"
_COPY_BYTES = 2**20


def is_gzip_name(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def without_gzip(path: Path) -> Path:
    return path.with_suffix("") if is_gzip_name(path) else path


def is_stream(path: Path) -> bool:
    """Tell whether `path` is a pipe, a device or a descriptor, which no rename may replace."""
    if path == STANDARD_STREAM or path.as_posix().startswith(("/dev/std", "/dev/fd/", "/proc/")):
        return True
    return path.exists() and not (path.is_file() or path.is_dir())


@contextmanager
def _stand_in(name: str, shown: str) -> Iterator[Path]:
    """Yield a temporary path, and make errors that mention it mention `shown` instead."""
    with tempfile.TemporaryDirectory(prefix="retrellis-") as folder:
        path = Path(folder, name)
        try:
            yield path
        except RetrellisError as error:
            if str(path) not in str(error):
                raise
            if isinstance(error, FormatError):
                raise FormatError(shown, error.place, error.problem) from None
            raise RetrellisError(str(error).replace(str(path), shown)) from None


@contextmanager
def rereadable(path: Path) -> Iterator[Path]:
    """Yield `path` itself, or a temporary copy of what comes from a pipe or standard input."""
    if not is_stream(path):
        yield path
        return
    is_stdin = path in (STANDARD_STREAM, STANDARD_INPUT)
    name, shown = ("stdin", "standard input") if is_stdin else (path.name, str(path))
    with _stand_in(name, shown) as copy:
        source = nullcontext(sys.stdin.buffer) if is_stdin else path.open("rb")
        with source as stream, copy.open("wb") as target:
            shutil.copyfileobj(stream, target, _COPY_BYTES)
        yield copy


@contextmanager
def plain_file(path: Path, *, by_content: bool = True) -> Iterator[Path]:
    """Yield a regular file with the unpacked content of `path`, which may be a pipe or gzipped.

    Gzip is known by its name, and with `by_content` by its first bytes too.
    """
    with rereadable(path) as file:
        with file.open("rb") as stream:
            has_magic = stream.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC
        if is_gzip_name(file) and not has_magic:
            raise FormatError(file, "byte 0", "the name ends in .gz, but this is not gzip")
        if not (has_magic and (by_content or is_gzip_name(file))):
            yield file
            return
        with _stand_in(without_gzip(file).name.lstrip(".") or "unpacked", str(file)) as unpacked:
            with gzip.open(file) as source, unpacked.open("wb") as target:
                try:
                    shutil.copyfileobj(source, target, _COPY_BYTES)
                except GZIP_ERRORS as error:
                    place = f"after {target.tell()} unpacked bytes"
                    raise FormatError(file, place, f"gzip is cut or damaged: {error}") from None
            yield unpacked


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the number and the text, less its indent, of each line that is not blank."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if content := line.lstrip():
            yield number, content


class Outputs(ExitStack):
    """Files that take their names only when the `with` block ends without an error.

    Pipes and devices are written at once. No input is replaced. A file that the user has `named`
    may replace anything else; any other goes through a ledger, and so replaces only what `writer`
    wrote there. A named folder has one ledger for all below it. Without a writer, the caller
    names every file.
    """

    def __init__(
        self, writer: str = "", inputs: InputFiles | None = None, named: Collection[Path] = ()
    ) -> None:
        super().__init__()
        self._writer, self._inputs, self._named = writer, inputs or InputFiles(), named
        self._paths: set[str] = set()
        self._spellings = Spellings(Path())
        self._ledgers: dict[Path, Ledger] = {}  # by folder
        self._digests = defaultdict[Path, dict[str, str]](dict)  # by folder and name
        self.push(self._settle)  # first, so that it is called after every file is in its place

    def __exit__(self, *details: Any) -> bool | None:
        if details[0] is None:
            try:
                for folder, digests in self._digests.items():
                    self._ledgers[folder].announce(self._writer, digests)
            except OSError as cause:
                super().__exit__(type(cause), cause, cause.__traceback__)
                raise
        return super().__exit__(*details)

    def _settle(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            for folder, digests in self._digests.items():
                self._ledgers[folder].settle(self._writer, digests)

    def write_text(self, path: Path, text: str) -> None:
        with self.open(path, seekable=False) as stream:
            stream.write(text.encode())

    @contextmanager
    def open(self, path: Path, *, seekable: bool) -> Iterator[BinaryIO]:
        """Open `path` for writing, gzipped if its name says so, and `seekable` if asked."""
        with ExitStack() as stack:
            stream = stack.enter_context(self._destination(path))
            can_seek = not is_stream(path)  # after a shell's `>>`, writes would ignore a seek
            if is_gzip_name(path):
                packer = gzip.GzipFile("", "wb", 6, stream, mtime=0)  # the same bytes every time
                stream, can_seek = cast(BinaryIO, stack.enter_context(packer)), False
            if can_seek or not seekable:
                yield stream
                return
            with tempfile.TemporaryFile() as whole:
                yield whole
                whole.seek(0)
                shutil.copyfileobj(whole, stream, _COPY_BYTES)

    @contextmanager
    def _destination(self, path: Path) -> Iterator[BinaryIO]:
        if path in (STANDARD_STREAM, Path("/dev/stdout")):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif is_stream(path):
            with path.open("wb") as stream:
                yield stream
        else:
            with self._stage(path) as staged:  # closed now: there may be thousands of these
                yield staged
            if self._writer and path not in self._named:
                self._enter_in_ledger(path, Path(staged.name))

    def _enter_in_ledger(self, path: Path, staged: Path) -> None:
        folder = next((named for named in self._named if named in path.parents), path.parent)
        if folder not in self._ledgers:
            self._ledgers[folder] = Ledger(folder)
        name, digest = path.relative_to(folder).as_posix(), digest_file(staged)
        obstacle = self._ledgers[folder].obstacle(name, self._writer, self._inputs)
        if obstacle is None:
            self._digests[folder][name] = digest
        elif not has_content(path, staged, digest):
            advice = "Nothing was written. Move such files away, or name another output."
            refuse_obstacles({path: obstacle}, advice)

    def _stage(self, path: Path) -> BinaryIO:
        target = Path(os.path.realpath(path))  # write through a link, as a shell would
        if str(target) in self._paths:
            raise RetrellisError(f"two outputs have the same name, {path}")
        self._spellings.claim(str(target))
        self._inputs.refuse(path)
        if target.is_dir():
            raise RetrellisError(f"cannot write {path}: it is a folder")
        if target.exists() and not os.access(target, os.W_OK):
            raise RetrellisError(f"cannot write {path}: it is read-only")
        self._paths.add(str(target))
        try:
            stream = self.enter_context(replacing(target))
        except OSError as error:
            raise RetrellisError(f"cannot write {path}: {error.strerror}") from None
        if target.exists():
            Path(stream.name).chmod(target.stat().st_mode & 0o777)
        return stream


def files_in_range(text: str) -> list[str]:
    """Give the files that an ICSI range reads, which it names after an @."""
    return re.findall(r"(?<=@)[^\s,;]+", text)
