"""Model-written trials of memory, persona and teaching.

A line is a kind, what the user types, and after `=>` what the last reply must hold. `!word` must
not be in it, and NOTHING means that no fact was stored. development.txt is for working on the
rules. held_out.txt is only for scoring them.
"""

import tempfile
from pathlib import Path

import config
from tensorbro.chat.kinds import HybridBot
from tensorbro.chat.session import Session
from tensorbro.chat.transcript import Transcript
from tensorbro.settings import Choices

FOLDER = Path(__file__).parent
PERSONA = 'name = "Mia"\nage = 27\nhome = "Lisbon"\njob = "baker"\nlikes = ["surfing", "jazz"]\n'
STEPS = {"RESTART": ("user", "me"), "UNDO": ("undo", ""), "USER other": ("user", "other")}


def read(half: str) -> list[str]:
    return (FOLDER / f"{half}.txt").read_text(encoding="utf-8").splitlines()


def passes(trial: str) -> bool:
    """Runs the hybrid bot without its network. Only the trial's own responder may answer."""
    script, expected = trial.split(" => ")
    kind, *lines = script.split(" | ")
    with tempfile.TemporaryDirectory() as folder:
        chosen = Choices(config, workspace=Path(folder)).resolve()
        Path(folder, "mia.toml").write_text(PERSONA)
        bot = HybridBot(chosen)
        session = Session(bot, "me", bot.persona(f"{folder}/mia.toml"), Transcript.of(chosen))
        for line in lines:
            reply = session.run(*STEPS[line]) if line in STEPS else session.say(line)
        if expected == "NOTHING":
            return not bot.store.facts("me")
    wanted = [word for word in expected.split() if not word.startswith("!")]
    banned = [word[1:] for word in expected.split() if word.startswith("!")]
    holds = all(word in reply.text for word in wanted) and not any(w in reply.text for w in banned)
    return holds and (not wanted or reply.source == kind)
