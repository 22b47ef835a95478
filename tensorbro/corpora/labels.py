"""How stored files name a source, so that a workspace can be moved and a run can be shared.

A path inside the workspace is stored from there, as `./data/faq.csv`. A private source is stored
under an alias, and only the workspace that read it knows what that stands for.
"""

import re
import secrets
from pathlib import Path

from tensorbro.files import read_json, write_json
from tensorbro.settings import Settings

ALIAS = re.compile(r"private-[0-9a-f]{8}")
ALIASES = "private-sources.json"  # in processed/


def portable(spec: str, settings: Settings) -> str:
    workspace = settings.workspace.resolve()
    is_inside = Path(spec).is_relative_to(workspace)
    return f"./{Path(spec).relative_to(workspace).as_posix()}" if is_inside else spec


def alias(spec: str, settings: Settings) -> str:
    aliases = _aliases(settings)
    known = (name for name, stored in aliases.items() if located(stored, settings) == spec)
    if not (name := next(known, None)):
        name = f"private-{secrets.token_hex(4)}"
        path = settings.processed_folder / ALIASES
        write_json(path, aliases | {name: portable(spec, settings)})
    return name


def located(label: str, settings: Settings) -> str:
    """What --data would take for a label. An alias that is unknown here stays as it is."""
    if ALIAS.fullmatch(label):
        label = _aliases(settings).get(label, label)
    if label == ".":
        return str(settings.processed_folder.resolve())
    workspace, path = settings.workspace.resolve(), Path(label)
    if label.startswith("./"):
        return str(workspace / path)
    if path.is_absolute() and not _is_there(path):
        # Format 1 may hold a full path into a workspace that has moved since.
        own = (settings.DATA_PATH, settings.PROCESSED_PATH, settings.CPT_PATH)
        tails = (path.parts[start:] for start in range(1, len(path.parts)))
        moved = (workspace.joinpath(*tail) for tail in tails if tail[0] in own)
        return str(next(filter(_is_there, moved), path))
    return label


def _is_there(path: Path) -> bool:
    """With or without options such as `:csv:2` after its name."""
    return path.exists() or path.with_name(path.name.partition(":")[0] or "_").exists()


def _aliases(settings: Settings) -> dict[str, str]:
    path = settings.processed_folder / ALIASES
    cure = "Delete it, and name your private chats with --data."
    return read_json(path, dict[str, str], cure) if path.exists() else {}
