"""Where files go, and saving that a crash cannot tear."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

from engine.errors import InputError


def user_path(path: str | Path) -> Path:
    """A path as typed, with `~` expanded. Unlike pathlib's way, this leaves `~nobody` as it is."""
    if "\0" in os.fspath(path):
        raise InputError(f"the path {os.fspath(path)!r} holds a NUL character")
    return Path(os.path.expanduser(path))  # noqa: PTH111


def real_path(path: str | Path) -> Path:
    """Absolute, and with links followed. Unlike pathlib's way, a loop of links fails only once it is opened."""
    return Path(os.path.realpath(user_path(path)))


def project_path(path: Path, folder: Path) -> str:
    """How a file in `folder` names `path`: relatively if both are in one project, which can then be moved.

    The project is the working folder, if that holds either of them, and otherwise the nearest that holds both.
    """
    shared, here, home = Path(os.path.commonpath([path, folder])), Path.cwd(), real_path("~")

    def is_project(candidate: Path) -> bool:
        return len(candidate.parts) > 2 and not home.is_relative_to(candidate)

    is_split = is_project(here) and path.is_relative_to(here) != folder.is_relative_to(here)
    is_inside = shared == folder or (not is_split and (is_project(shared) or shared == here != home))
    return os.path.relpath(path, folder) if is_inside and len(shared.parts) > 1 else str(path)


def output_folder(typed: str | Path) -> Path:
    """Where to write. An unknown `~user` is refused, or it would become a folder of that name."""
    folder = user_path(typed)
    if os.fspath(typed).startswith("~") and not folder.is_absolute():
        raise InputError(f"cannot write to {typed}: there is no such user")
    return real_path(folder)


def jobs_home() -> Path:
    return real_path(os.environ.get("PHRASEBENCH_HOME") or user_data_path("phrasebench")) / "jobs"


def cache_home() -> Path:
    return real_path(os.environ.get("PHRASEBENCH_HOME") or user_cache_path("phrasebench")) / "cache"


@contextmanager
def replacing(path: Path, like: Path | None = None) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only once it is whole.

    It gets the permissions and the group of the file that it replaces, or of `like`.
    """
    path = real_path(path)  # write through a link, not over it
    draft, before = path.with_name(f".{os.getpid()}.{path.name}"), None
    with suppress(FileNotFoundError):
        before = (like or path).stat()
    try:
        if before:
            draft.touch(0o600)
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        if before:
            with suppress(PermissionError):  # a group that the user is not in
                os.chown(draft, -1, before.st_gid)
            with suppress(PermissionError):  # a disk without permissions
                draft.chmod(stat.S_IMODE(before.st_mode))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_file(path: Path, content: bytes) -> None:
    """A file that the user asked for, with its folder. Raises `InputError`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from None


def remove_drafts(path: Path) -> None:
    """Delete what killed processes left of their drafts of `path`."""
    for draft in path.parent.glob(".*"):
        if re.fullmatch(rf"\.\d+\.{re.escape(path.name)}", draft.name):
            draft.unlink(missing_ok=True)
