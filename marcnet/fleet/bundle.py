"""What goes to a host: each file by the hash of its content, under the path where it lands."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path, PurePosixPath

from marcnet.errors import InputError, RunError
from marcnet.fleet.keys import keys_folder
from marcnet.fleet.paths import path_on_host

PACKAGE = Path(__file__).parent.parent
CLUTTER = {"__pycache__", ".git", ".DS_Store"}
CHUNK_BYTES = 1 << 18


@dataclass(frozen=True)
class Blob:
    digest: str
    size: int
    source: Path | bytes

    @classmethod
    def of(cls, source: Path | bytes) -> "Blob":
        if isinstance(source, bytes):
            return cls(hashlib.sha256(source).hexdigest(), len(source), source)
        with source.open("rb") as file:
            return cls(hashlib.file_digest(file, "sha256").hexdigest(), file.tell(), source)

    def chunks(self) -> Iterator[bytes]:
        if isinstance(self.source, bytes):
            yield self.source
            return
        digest = hashlib.sha256()
        try:
            with self.source.open("rb") as file:
                while chunk := file.read(min(CHUNK_BYTES, self.size - file.tell())):
                    digest.update(chunk)
                    yield chunk
        except OSError as error:
            raise RunError(f"cannot read {self.source}: {error.strerror}") from None
        if digest.hexdigest() != self.digest:
            raise RunError(f"{self.source} changed while it was being sent; deploy again")


Tree = dict[str, Blob | None]  # by path within a release; None is a folder


def code() -> Tree:
    """The marcnet that is running now, however it was installed."""
    about = f"Metadata-Version: 2.1\nName: marcnet\nVersion: {metadata.version('marcnet')}\n"
    tree = dict(_walk(PACKAGE, PurePosixPath("code/marcnet")))
    points = metadata.distribution("marcnet").read_text("entry_points.txt") or ""
    texts = {"METADATA": about, "entry_points.txt": points}
    return tree | {
        f"code/marcnet.dist-info/{n}": Blob.of(text.encode()) for n, text in texts.items()
    }


def files(paths: Iterable[Path]) -> Tree:
    """The user's files and folders."""
    return dict(entry for path in paths for entry in _walk(path, path_on_host(path)))


def digests(tree: Tree) -> dict[str, str | None]:
    return {path: blob.digest if blob else None for path, blob in sorted(tree.items())}


def _walk(
    path: Path, target: PurePosixPath, above: tuple[Path, ...] = ()
) -> Iterator[tuple[str, Blob | None]]:
    """Links are followed, since what they point to is not on the host."""
    try:
        real = Path(os.path.realpath(path, strict=True))
        if real in above:
            raise InputError(f"cannot deploy {path}: it links to a folder that contains it")
        if real.is_relative_to(keys_folder().resolve()):
            raise InputError(f"cannot deploy {path}: it holds secret keys; name a narrower folder")
        if real.is_dir():
            yield str(target), None
            for child in sorted(path.iterdir()):
                if child.name not in CLUTTER:
                    yield from _walk(child, target / child.name, (*above, real))
        elif real.is_file():
            yield str(target), Blob.of(real)
        else:
            raise InputError(f"cannot deploy {path}: it is neither a file nor a folder")
    except OSError as error:
        raise InputError(f"cannot deploy {path}: {error.strerror}") from None
