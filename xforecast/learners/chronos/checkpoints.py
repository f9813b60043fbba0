"""Finding a pretrained model's files, on the Hugging Face Hub or in a folder."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from xforecast.checks import brief

# Nothing else is fetched. Neither of these can hold code.
CONFIG, WEIGHTS = "config.json", "model.safetensors"
CHRONOS_2, BOLT = "Chronos2Pipeline", "ChronosBoltPipeline"


@dataclass(frozen=True)
class Checkpoint:
    """One exact version of a network, and what its configuration says that it can do."""

    name: str  # on the Hub, or the absolute path of a folder
    revision: str  # the commit, or the SHA-256 digest of a folder's files
    pipeline: str  # the makers' class that runs it
    levels: tuple[float, ...]  # of the quantiles that it gives
    longest_context: int

    @classmethod
    def find(cls, name_or_folder: object, revision: object = None) -> Checkpoint:
        """Pin a name or a folder to its present version. Of the Hub's files, fetch `CONFIG`."""
        if not isinstance(name_or_folder, str | os.PathLike):
            raise TypeError(
                "Pretrained takes a name such as 'amazon/chronos-2', or a folder, not "
                f"{brief(name_or_folder)}."
            )
        if not isinstance(revision, str | None):
            raise TypeError(f"revision is a branch, tag or commit as text, not {brief(revision)}.")
        require_package()
        name, path = os.fspath(name_or_folder), Path(name_or_folder).expanduser()
        is_path = not isinstance(name_or_folder, str) or path.is_absolute() or name.startswith(".")
        if is_path or (name and path.is_dir()):
            if revision is not None:
                raise ValueError(f"{name!r} is a folder, which has no revisions. Leave that out.")
            folder = path.resolve()
            name, version = str(folder), _digest(folder)
        else:
            folder = _download(name, revision, CONFIG).parent
            version = folder.name  # the cache keeps each commit in a folder of that name
        return cls(name, version, *_abilities(name, folder / CONFIG))

    @property
    def reads_predictors(self) -> bool:
        """Whether it can read anything besides the response."""
        return self.pipeline == CHRONOS_2

    def folder(self) -> Path:
        """Return where this very version's files are, after downloading them if need be."""
        require_package()
        if not (folder := Path(self.name)).is_absolute():
            _download(self.name, self.revision, CONFIG)
            folder = _download(self.name, self.revision, WEIGHTS).parent
        elif _digest(folder) != self.revision:
            raise ValueError(
                f"The files in {self.name!r} have changed since this model was fitted. Put the "
                "earlier ones back, or fit again."
            )
        if _abilities(self.name, folder / CONFIG) != (
            self.pipeline,
            self.levels,
            self.longest_context,
        ):
            raise ValueError(f"{self.name!r} is not the network that this model names. Fit again.")
        return folder


def require_package() -> None:
    """Raise unless the makers' package is installed. It is not imported, which takes seconds."""
    if find_spec("chronos") is None:
        raise ImportError(
            "Pretrained models need chronos-forecasting: pip install 'xforecast[pretrained]'."
        )


def _download(name: str, revision: str | None, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except Exception as error:  # the kinds depend on the HTTP library that the client uses
        version = f" at revision {revision!r}" if revision else ""
        raise OSError(
            f"Could not get {file} of {name!r}{version} from the Hugging Face Hub or its cache, "
            "and there is no such folder. Check the name and the network. To work offline, copy "
            f"{CONFIG} and {WEIGHTS} to a folder and pass xf.Pretrained(folder). The cause was "
            f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        ) from error


def _abilities(name: str, path: Path) -> tuple[str, tuple[float, ...], int]:
    """Read the pipeline's class, the quantile levels and the longest context."""
    try:
        config = json.loads(path.read_bytes())
        pipeline, own = config["chronos_pipeline_class"], config["chronos_config"]
        if pipeline in (CHRONOS_2, BOLT) and len(own["quantiles"]) > 1:
            return pipeline, tuple(sorted(map(float, own["quantiles"]))), int(own["context_length"])
    except (KeyError, TypeError, ValueError):
        pass
    raise ValueError(
        f"By its {CONFIG}, {name!r} is not a Chronos-2 or Chronos-Bolt model that gives several "
        "quantiles. Use one such as 'amazon/chronos-2' or 'amazon/chronos-bolt-tiny'."
    )


def _digest(folder: Path) -> str:
    paths = folder / CONFIG, folder / WEIGHTS
    if absent := [path.name for path in paths if not path.is_file()]:
        raise FileNotFoundError(
            f"There is no {' or '.join(absent)} in {str(folder)!r}. Write the model there with "
            "its save_pretrained method, or give its name on the Hugging Face Hub."
        )
    parts = (_file_digest(path, path.stat().st_mtime_ns, path.stat().st_size) for path in paths)
    return hashlib.sha256(b"".join(parts)).hexdigest()


@lru_cache(maxsize=16)
def _file_digest(path: Path, modified: int, size: int) -> bytes:
    """Hash a file, again only once its time or size has changed."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
