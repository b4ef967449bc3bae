"""Others' data, taken from a wheel at build time. The wheel is only ever read as a zip."""

import hashlib
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

Converter = Callable[[Path], dict[str, bytes]]  # a wheel to the files made of it, by name


@dataclass(frozen=True)
class PinnedWheel:
    name: str
    sha256: str
    holds: str  # for messages
    folder_variable: str  # names a folder that holds the wheel or the files, to build offline
    pip_options: tuple[str, ...] = ()

    def provide(self, target: Path, names: Sequence[str], convert: Converter) -> None:
        """Put `names` in `target`: from the user's folder, else by download if any is missing."""
        if named := os.environ.get(self.folder_variable):
            files = self._from_folder(Path(named).expanduser(), names, convert)
        elif _holds_all(target, names):
            return
        else:
            with tempfile.TemporaryDirectory() as scratch:
                files = convert(self.download(Path(scratch)))
        target.mkdir(parents=True, exist_ok=True)
        (target / names[-1]).unlink(missing_ok=True)  # so that a cut-off run is done again
        for name in names:
            (target / name).write_bytes(files[name])

    def download(self, folder: Path) -> Path:
        """By pip, so that the user's index, proxy and certificates apply."""
        package, version = self.name.split("-")[:2]
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        options = ["--only-binary=:all:", *self.pip_options, "--dest", str(folder)]
        if subprocess.run([*pip, *options, f"{package}=={version}"]).returncode:
            raise RuntimeError(
                f"cannot download {self.name}, which holds {self.holds}; "
                f"to build offline, set {self.folder_variable} to a folder that holds it"
            )
        return folder / self.name

    def open(self, wheel: Path) -> zipfile.ZipFile:
        if hashlib.sha256(wheel.read_bytes()).hexdigest() != self.sha256:
            raise RuntimeError(f"{wheel}: not the pinned file; its SHA-256 should be {self.sha256}")
        return zipfile.ZipFile(wheel)

    def _from_folder(
        self, folder: Path, names: Sequence[str], convert: Converter
    ) -> dict[str, bytes]:
        if (folder / self.name).is_file():
            return convert(folder / self.name)
        if _holds_all(folder, names):
            return {name: (folder / name).read_bytes() for name in names}
        raise RuntimeError(
            f"{self.folder_variable}: {folder.absolute()} "
            f"holds neither {self.name} nor {', '.join(names)}"
        )


def _holds_all(folder: Path, names: Sequence[str]) -> bool:
    return all((folder / name).is_file() for name in names)
