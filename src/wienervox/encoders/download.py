"""Where the starter model's network comes from. This is the only code in the library that downloads anything."""

import hashlib
import os
from contextlib import nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from wienervox.encoders.network import Network
from wienervox.errors import ModelError, ResourceError, needs_extra
from wienervox.progress import bars_wanted, log

PRETRAINED = "pretrained"  # the word for the starter model, and for its network as a system
LOCAL_COPY = "WIENERVOX_PRETRAINED"  # the environment variable that names a file to use instead


@dataclass(frozen=True)
class HubFile:
    """One version of a file on Hugging Face, with its size in bytes and its SHA-256 to check a download by."""

    repository: str
    revision: str
    name: str
    size: int
    sha256: str

    @property
    def url(self) -> str:
        """Where a browser can get the file."""
        return f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{self.name}"

    @property
    def cached(self) -> Path:
        """Its place in the documented layout of Hugging Face's cache. Asking the client would import its HTTP stack."""
        from huggingface_hub.constants import HF_HUB_CACHE

        folder = f"models--{self.repository.replace('/', '--')}"
        return Path(HF_HUB_CACHE, folder, "snapshots", self.revision, self.name)

    def read(self, path: Path) -> Network | None:
        """The network at ``path``, or None if that is not this very file."""
        if path.stat().st_size != self.size:
            return None
        graph = np.fromfile(path, np.uint8)
        return Network(graph) if hashlib.sha256(graph.data).hexdigest() == self.sha256 else None


# CAM++, trained by 3D-Speaker on Chinese and English (Apache-2.0), as exported for sherpa-onnx.
STARTER = HubFile(
    repository="csukuangfj/speaker-embedding-models",
    revision="0743f301363dec56491a490f6d6cbc9d67f9a3bf",
    name="3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
    size=28_281_164,
    sha256="aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
)


def starter_network() -> Network:
    """The network of the starter model.

    If the environment variable ``WIENERVOX_PRETRAINED`` is set, it names the file, and nothing is downloaded. That file
    may be any export: compare its ``signature`` to know which network it holds. Otherwise the file comes from Hugging
    Face's cache on this machine, to which it is downloaded on first use.

    Raises
    ------
    ResourceError
        If the ``pretrained`` extra is missing, or the file cannot be downloaded whole.
    ModelError
        If ``WIENERVOX_PRETRAINED`` does not name a network.
    """
    if local := os.environ.get(LOCAL_COPY):
        try:
            return Network.from_file(Path(local).expanduser())
        except ModelError as error:
            raise ModelError(f"{LOCAL_COPY} names {error} The starter model's is {STARTER.url}") from error
    if not (find_spec("huggingface_hub") and find_spec("onnxruntime")):
        raise ResourceError(f"The pretrained network {needs_extra('pretrained')}")
    cached = STARTER.cached
    return (cached.is_file() and STARTER.read(cached)) or _download(STARTER, replace_damaged=cached.is_file())


def _download(file: HubFile, *, replace_damaged: bool) -> Network:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.utils.tqdm import disable_progress_bars

    remedy = (
        f"Get {file.url} ({file.size / 1e6:.0f} MB) another way, save it anywhere, and set {LOCAL_COPY} to its path."
    )
    log.info(f"Downloading the pretrained network ({file.size / 1e6:.0f} MB) from Hugging Face. This is done once.")
    try:
        # With no connection this fails at once, where the download would try again for over 20 s. The file is public,
        # so neither call sends the user's token.
        get_hf_file_metadata(hf_hub_url(file.repository, file.name, revision=file.revision), token=False)
        with nullcontext() if bars_wanted.get() else disable_progress_bars():
            saved = hf_hub_download(
                file.repository, file.name, revision=file.revision, force_download=replace_damaged, token=False
            )
    except Exception as error:  # the types depend on which HTTP library this version of huggingface_hub uses
        cause = str(error).strip().partition("\n")[0]
        raise ResourceError(f"The pretrained network could not be downloaded ({cause}). {remedy}") from error
    if not (network := file.read(Path(saved))):
        raise ResourceError(f"The download of the pretrained network has the wrong size or SHA-256. {remedy}")
    return network
