"""One writer to a file, by whatever path it is reached."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from wocbots.errors import InputError, StateError


@contextmanager
def locked(path: Path, when_busy: str) -> Iterator[None]:
    if not path.resolve().parent.is_dir():  # the lock would make it, and so hide a mistyped path
        raise InputError(f"Can't write {path}: there is no folder {path.parent}. Create it first.")
    if path.is_file() and path.stat().st_nlink > 1:  # each name would have its own lock, and its own log
        raise InputError(
            f"Can't write {path}: it has another name, as a hard link, under which it may be in use. "
            "Delete the extra name. A symbolic link is safe."
        )
    lock = FileLock(f"{path.resolve()}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise StateError(when_busy) from None
    except OSError as error:
        raise InputError(f"Can't write in the folder of {path}: {error.strerror}.") from error
    try:
        yield
    finally:
        Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()
