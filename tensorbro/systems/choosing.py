"""Which system some data, or a run, is for."""

from collections.abc import Sequence

from tensorbro.corpora.dialogue import Source
from tensorbro.errors import UserError
from tensorbro.systems import System
from tensorbro.systems.chat import Chat
from tensorbro.systems.sequicity import Sequicity
from tensorbro.training.runs import Run

SYSTEMS: dict[str, System] = {"chat": Chat(), "sequicity": Sequicity()}


def for_sources(sources: Sequence[Source]) -> System:
    return SYSTEMS["sequicity" if any(source.annotations for source in sources) else "chat"]


def of_run(run: Run) -> System:
    if run.record.system not in SYSTEMS:
        raise UserError(f"{run.folder} holds a {run.record.system} run. Update TensorBro.")
    return SYSTEMS[run.record.system]
