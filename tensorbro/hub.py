"""A base: a pretrained model's files, from a folder or from the Hugging Face hub."""

import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from tensorbro.console import say
from tensorbro.errors import UserError, extra
from tensorbro.files import digest, read_json

WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
SMALL_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "*.jinja", INDEX]
PIECES, PIECE = 512, 256  # what a stamp reads of each file of weights: so many, of so many bytes
_HUB_NAME = re.compile(r"(\w[\w.-]*(?:/\w[\w.-]*)?)(?:@([\w./-]+))?")


class Base:
    """Only JSON, templates and safetensors are read from it, and none of those holds code."""

    def __init__(self, name: str) -> None:
        """`name` is a folder, or a hub name with perhaps an `@` and a revision."""
        folder, found = Path(name).expanduser(), _HUB_NAME.fullmatch(name)
        self.is_local = folder.is_dir()
        if self.is_local:
            self.folder = folder.resolve()
            self.title, self.name = self.folder.name, str(self.folder)
        elif found:
            self.title, revision = found.groups()
            self.folder = _cached(self.title, revision) or _fetched(
                self.title, revision, SMALL_FILES
            )
            self.name = f"{self.title}@{self.folder.name}"  # the folder is named after its commit
        else:
            raise UserError(
                f"BASE is {name!r}, which is no folder, and no name on the Hugging Face hub such "
                "as HuggingFaceTB/SmolLM2-135M-Instruct. To say where it is, add --set BASE=FOLDER."
            )

    @property
    def cure(self) -> str:
        """For a damaged file."""
        return "Copy it again." if self.is_local else "Delete it, and it is downloaded again."

    def file(self, name: str) -> Path | None:
        return self.folder / name if (self.folder / name).is_file() else None

    def required(self, name: str) -> Path:
        if not (self.file(name) or self.is_local):
            _fetched(self.title, self.folder.name, [name])
        if path := self.file(name):
            return path
        if name == WEIGHTS:
            raise UserError(
                f"{self.title} has no {WEIGHTS}. Weights are read only from safetensors, as "
                "other formats can hold code. Save it again with the transformers library."
            )
        raise UserError(f"{self.title} has no {name}, so it is no model that TensorBro can load.")

    def json(self, name: str) -> dict[str, Any]:
        return read_json(self.required(name), dict[str, Any], self.cure)

    @cached_property
    def weight_files(self) -> list[Path]:
        if not self.file(INDEX):
            return [self.required(WEIGHTS)]
        names = sorted(set(self.json(INDEX).get("weight_map", {}).values()))
        return [self.required(Path(name).name) for name in names]

    @cached_property
    def stamp(self) -> str:
        """Tells this model from others, wherever it is kept, without reading all of it."""
        pieces = []
        for path in self.weight_files:
            with extra("pretrained"):
                from safetensors import SafetensorError, safe_open
            try:
                safe_open(path, "numpy")
            except SafetensorError:
                raise UserError(f"{path} is cut off or damaged. {self.cure}") from None
            with path.open("rb") as file:
                for number in range(PIECES):
                    file.seek(path.stat().st_size * number // PIECES)
                    pieces.append(file.read(PIECE))
        return digest(b"".join(pieces))


def _cached(repository: str, revision: str | None) -> Path | None:
    """What has been fetched once needs no network."""
    with extra("pretrained"):
        from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # a name that the hub would refuse
        found = [try_to_load_from_cache(repository, n, revision=revision) for n in SMALL_FILES[:3]]
        if all(isinstance(path, str) for path in found):
            return Path(found[0]).parent
    return None


def _fetched(repository: str, revision: str | None, names: list[str]) -> Path:
    import huggingface_hub as hub
    from huggingface_hub import errors

    elsewhere = "Or copy the model's folder here, and add --set BASE=FOLDER."
    hub.logging.set_verbosity_error()
    say(f"Fetching {repository}'s {names[0]} from the Hugging Face hub. This is done only once.")
    try:
        return Path(hub.snapshot_download(repository, revision=revision, allow_patterns=names))
    except errors.GatedRepoError:
        raise UserError(
            f"{repository} is gated. Accept its terms on the hub, and then run: hf auth login"
        ) from None
    except Exception as error:  # of whichever HTTP library this release of the hub's client uses
        cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
    status = getattr(getattr(cause, "response", None), "status_code", None)
    if status in (401, 403, 404) or isinstance(cause, errors.HFValidationError):
        at = f" at revision {revision}" if revision else ""
        raise UserError(
            f"The Hugging Face hub has no model {repository}{at} for you, and there is no such "
            f"folder. Check the spelling of BASE. {elsewhere}"
        )
    reason = str(cause or "offline").partition("\n")[0]
    raise UserError(
        f"Could not download {repository} from the Hugging Face hub ({reason}). "
        f"Check the network, and try again. {elsewhere}"
    )
