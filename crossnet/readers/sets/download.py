"""Public files, downloaded once by pinned URL and SHA-256 into the folder `CROSSNET_DATA`."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import platformdirs
import pooch
import requests

from crossnet.errors import CrossnetError

TIMEOUT_SECONDS = 30


def data_folder() -> Path:
    return Path(os.environ.get("CROSSNET_DATA") or platformdirs.user_cache_path("crossnet")).expanduser()


@dataclass(frozen=True)
class PublicFile:
    """A file whose bytes never change. `name` is its path inside the data folder."""

    name: str
    url: str
    sha256: str

    def fetch(self) -> Path:
        """The checked file. One that is already there needs neither the network nor write access."""
        path = data_folder() / self.name
        try:
            # Left to itself, pooch would overwrite a file that has another hash.
            if not path.exists():
                self._download(path)
            elif pooch.file_hash(str(path)) != self.sha256:
                raise CrossnetError(
                    f"{path}: its SHA-256 is not {self.sha256}. Move it away, and {self.url} is downloaded"
                )
        except OSError as error:
            raise CrossnetError(
                f"{path}: {error.strerror or 'cannot be written'}. Set CROSSNET_DATA to another folder"
            ) from error
        return path

    def _download(self, path: Path) -> None:
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS)
        try:
            pooch.retrieve(self.url, self.sha256, path.name, path.parent, downloader=downloader)
        except requests.HTTPError as error:
            raise self._failure(path, str(error).partition(" for url")[0]) from error
        except requests.RequestException as error:
            raise self._failure(path, "no connection, or it broke off") from error
        except ValueError as error:
            raise self._failure(path, "what came has the wrong SHA-256") from error

    def _failure(self, path: Path, reason: str) -> CrossnetError:
        return CrossnetError(f"cannot download {self.name} ({reason}). Get {self.url} and save it as {path}")


@cache
def registry() -> dict[str, PublicFile]:
    """The files listed in registry.txt, by name."""
    listed = pooch.Pooch("", "")
    listed.load_registry(Path(__file__).with_name("registry.txt"))
    return {name: PublicFile(name, listed.get_url(name), sha256) for name, sha256 in listed.registry.items()}


def fetch(name: str) -> Path:
    return registry()[name].fetch()
