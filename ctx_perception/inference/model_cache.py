"""Locates a model's files: in CTX_PERCEPTION_MODELS, then in the cache, then by download from its publisher."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path

from tqdm import tqdm

from ctx_perception.common.defaults import MODEL_DIRECTORY_ENV_VAR, get_cache_directory
from ctx_perception.errors import ModelUnavailableError

ULTRALYTICS_RELEASE_URL = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
DOWNLOAD_TIMEOUT_S = 20
MAX_HUB_TIMEOUT_S = 86400
"""Caps the user's HF_HUB_*_TIMEOUT. Above 2**31 ms, the hub's HTTP client raises OverflowError when it connects."""
DOWNLOAD_DISABLED_MESSAGE = "downloading is disabled"
HUB_WEIGHTS_FILENAME = "model.safetensors"
PREPROCESSOR_CONFIG_FILENAME, TOKENIZER_FILENAME = "preprocessor_config.json", "tokenizer.json"


def resolve_yolo_checkpoint(name: str, download: bool = True) -> Path:
    """Return the checkpoint file for `name`, which is a path or a release name such as yolo11n.pt.

    Raises:
        ModelUnavailableError: The file is not available locally, and was not downloaded.
    """
    given_path, cached_path = Path(name).expanduser(), get_cache_directory() / "models" / name
    for path in [*list_models_directory_paths(name), cached_path, given_path]:
        if path.is_file():
            return path
    if given_path.name != name:
        raise ModelUnavailableError(
            f"There is no checkpoint at {given_path}. Specify the path of a .pt file, or a model name."
        )
    try:
        if not download:
            raise FileNotFoundError(DOWNLOAD_DISABLED_MESSAGE)
        _download_file(f"{ULTRALYTICS_RELEASE_URL}/{name}", cached_path)
    except (OSError, HTTPException) as error:
        raise _build_unavailable_error(name, f"{ULTRALYTICS_RELEASE_URL}/{name}", error) from error
    return cached_path


def resolve_hub_model(
    name: str, extra_filenames: Sequence[str] = (PREPROCESSOR_CONFIG_FILENAME,), download: bool = True
) -> Path:
    """Return the model directory for `name`, which is a path or a Hugging Face name such as facebook/dinov2-small.

    Args:
        extra_filenames: The files required in addition to config.json and the weights.

    Raises:
        ModelUnavailableError: The files are not available locally, and were not downloaded.
    """
    return resolve_hub_directory(name, ["config.json", *extra_filenames, HUB_WEIGHTS_FILENAME], download)


def resolve_hub_directory(name: str, filenames: Sequence[str], download: bool = True) -> Path:
    """Return a directory that contains `filenames` of the Hugging Face repository or local directory `name`.

    Raises:
        ModelUnavailableError: The files are not available locally, and were not downloaded.
    """

    def is_complete(directory: Path) -> bool:
        return all((directory / filename).is_file() for filename in filenames)

    for directory in [
        *list_models_directory_paths(name),
        *list_models_directory_paths(Path(name).name),
        Path(name).expanduser(),
    ]:
        if is_complete(directory):
            return directory

    import huggingface_hub
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_HUB_TIMEOUT_S)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, MAX_HUB_TIMEOUT_S)
    url = f"https://huggingface.co/{name}"
    try:
        cached_path = huggingface_hub.try_to_load_from_cache(name, filenames[-1])
        if isinstance(cached_path, str) and is_complete(
            cached_directory := Path(cached_path).parents[filenames[-1].count("/")]
        ):
            return cached_directory
        if not download:
            raise FileNotFoundError(DOWNLOAD_DISABLED_MESSAGE)
        directory = Path(huggingface_hub.snapshot_download(name, allow_patterns=list(filenames)))
    except Exception as error:  # The hub's exceptions have no common base class across its versions.
        raise _build_unavailable_error(name, url, error) from error
    if not is_complete(directory):
        raise _build_unavailable_error(name, url, f"the repository must contain {', '.join(filenames)}")
    return directory


def compute_weights_fingerprint(model_path: Path) -> str:
    """Return a hash of the path, size and modification time of the weights in a checkpoint or model directory.

    Hashing the contents would add seconds to startup.
    """
    weights_path = model_path / HUB_WEIGHTS_FILENAME if model_path.is_dir() else model_path
    status = weights_path.stat()
    return hashlib.sha256(f"{weights_path.resolve()} {status.st_size} {status.st_mtime_ns}".encode()).hexdigest()[:16]


@contextmanager
def write_atomically(destination: Path) -> Iterator[Path]:
    """Yield a temporary path that is renamed to `destination`, with its sibling files, only if the block succeeds."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent) as temporary_directory:
        temporary_path = Path(temporary_directory, destination.name)
        yield temporary_path
        # An OpenVINO model consists of several files. The file whose existence readers check is renamed last.
        for path in sorted(Path(temporary_directory).iterdir(), key=lambda path: path == temporary_path):
            path.replace(destination.with_name(path.name))


def list_models_directory_paths(name: str) -> list[Path]:
    """Return the path of `name` in CTX_PERCEPTION_MODELS as a one-element list, or an empty list if that is unset."""
    directory = os.environ.get(MODEL_DIRECTORY_ENV_VAR)
    return [Path(directory).expanduser() / name] if directory else []


def _download_file(url: str, destination: Path) -> None:
    with (
        urllib.request.urlopen(url, timeout=DOWNLOAD_TIMEOUT_S) as response,
        write_atomically(destination) as temporary_path,
    ):
        expected_size = response.length
        with (
            tqdm.wrapattr(response, "read", total=expected_size, desc=destination.name) as source,
            temporary_path.open("wb") as file,
        ):
            shutil.copyfileobj(source, file)
        if expected_size is not None and (size := temporary_path.stat().st_size) != expected_size:
            raise OSError(f"the download is incomplete: received {size} of {expected_size} bytes")


def _build_unavailable_error(name: str, url: str, cause: object) -> ModelUnavailableError:
    reason = str(cause).strip().partition("\n")[0]
    return ModelUnavailableError(
        f"The model {name} is not on this computer and could not be downloaded ({reason}). "
        f"Run `ctx-perception models download` while online, or copy it from {url} "
        f"into a directory and set {MODEL_DIRECTORY_ENV_VAR} to that directory."
    )
