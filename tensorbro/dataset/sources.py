"""Which sources a command uses: those that it names, or else the workspace's last."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tensorbro.corpora import finding, labels
from tensorbro.corpora.dialogue import Source
from tensorbro.dataset.processed import Processed, place_for
from tensorbro.errors import UserError
from tensorbro.files import write_json
from tensorbro.settings import Settings


def choose_sources(names: Sequence[str], settings: Settings) -> list[Source]:
    """Those named; else the user's new files in processed/; else the last used; else the default.

    What was last used only as another preset's default gives way to this one's.
    """
    processed = Processed(settings)
    here = str(processed.folder.resolve())
    own = processed.own_files()
    if not names:
        is_new = own and own != processed.manifest.own
        names = [here] if is_new else [name for name in processed.sources if own or name != here]
        names = [] if names == processed.manifest.default.split() else names
    sources: dict[str, Source] = {}
    for name in names or settings.DEFAULT_DATA.split():
        path, options, _, weight = finding.parse(name)
        if Path(path).resolve() != Path(here):
            source = finding.find(name, settings)
        elif own:
            files, private = [Path(here, name) for name in own], finding.privacy_in(options)
            source = finding.of_files(Path(here), files, settings, None, private)
            source = replace(source, options=options, weight=weight)
        else:
            raise UserError(f"{here} holds only what data.py wrote. Leave out --data to use that.")
        sources[source.name] = source
    # Lessons come first, where rehearsal looks for them.
    return sorted(sources.values(), key=lambda source: not source.is_lessons)


def retrieval_sources(names: Sequence[str], settings: Settings) -> list[Source]:
    """As for training, except that a workspace with nothing prepared keeps its last help desk."""
    processed = Processed(settings)
    note = place_for(processed.folder / "retrieval.json", _is_list_of_names)
    if not (names or processed.sources or processed.own_files()) and note.exists():
        names = [labels.located(label, settings) for label in json.loads(note.read_bytes())]
    last = processed.manifest.default if processed.sources else settings.DEFAULT_DATA
    sources = choose_sources(names, settings.but(DEFAULT_DATA=last))
    with suppress(OSError):  # a full disk must not close the help desk
        write_json(note, [labels.portable(source.spec, settings) for source in sources])
    return sources


def _is_list_of_names(content: object) -> bool:
    return isinstance(content, list) and all(isinstance(name, str) for name in content)
