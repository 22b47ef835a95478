"""Which system some data, or a run, is for."""

from collections.abc import Sequence

from tensorbro.corpora.dialogue import Source
from tensorbro.errors import UserError
from tensorbro.systems import System
from tensorbro.systems.chat import Chat
from tensorbro.systems.pretrained import Pretrained
from tensorbro.systems.sequicity import Sequicity
from tensorbro.training.runs import Run

SYSTEMS: dict[str, System] = {"chat": Chat(), "pretrained": Pretrained(), "sequicity": Sequicity()}


def for_sources(sources: Sequence[Source], base: str) -> System:
    """`base` is the setting BASE."""
    if any(source.annotations for source in sources):
        if base:
            raise UserError(
                "Dialogues that come with a database cannot train a pretrained network."
            )
        return SYSTEMS["sequicity"]
    return SYSTEMS["pretrained" if base else "chat"]


def of_run(run: Run) -> System:
    if run.record.system not in SYSTEMS:
        raise UserError(f"{run.folder} holds a {run.record.system} run. Update TensorBro.")
    return SYSTEMS[run.record.system]
