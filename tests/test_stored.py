"""What is on disk survives upgrades, moves, kills and damage."""

import itertools
import json
import shutil
from pathlib import Path

import pytest
from conftest import (
    ROOT,
    TINY,
    history,
    main,
    prepare,
    session_in,
    settings_for,
    snapshot,
    talk,
)

import tensorbro
from tensorbro.errors import UserError
from tensorbro.training.runs import Run

QUESTION, ANSWER = "Do you like cats at home?", "At home I love cats."


@pytest.fixture
def released(tmp_path):
    """A workspace that 0.1.0 wrote, in another folder."""
    return shutil.copytree(ROOT / "tests/released", tmp_path / "moved")


def says(workspace, line=QUESTION, **options):
    return tensorbro.load(workspace, bot="seq2seq", DECODE="greedy", **options).say(line).text


def test_a_released_workspace_opens_whole(released, capsys):
    before = (released / "processed/output_convo.txt").read_bytes()
    assert says(released) == ANSWER
    main(released, "--mode", "eval", "--run", "bo", "--json")
    assert json.loads(capsys.readouterr().out)["bits_per_char"] == pytest.approx(0.00527, rel=0.01)
    chat = session_in(released, user="ada")
    assert "Ada" in talk(chat, "who am I?").text and talk(chat, "ping").text == "pong"
    assert "stretch" in talk(chat, "list my reminders").text and "tock" in chat.run("lessons", "")
    assert chat.transcript.read().startswith(before)


def test_a_released_run_trains_further_and_stays_private(released):
    replies = released / "processed/train.dec"
    assert "Resuming" in main(released, "--from", "default", "--run", "bo", "--epochs", 1)
    assert "chat with Bo" not in (released / "checkpoints/bo/run.json").read_text()
    replies.write_text(replies.read_text().replace("Zowie", "Wow", 1))
    assert prepare(released).manifest.private == [True]


def test_a_renamed_workspace_finds_its_own_data(tmp_path):
    shutil.copytree(ROOT / "tests/released/data", tmp_path / "old/data")
    main(tmp_path / "old", "--data", "faq.csv", "--epochs", 1, *TINY)
    new = (tmp_path / "old").rename(tmp_path / "new")
    assert "Resuming" in main(new, "--epochs", 2, *TINY)
    assert tensorbro.load(new, bot="retrieval").say(QUESTION).text == ANSWER
    assert "The old run is now" in main(new, "--data", "feedback", "--set", "LESSON_ROUNDS=1")


def test_wherever_a_new_run_dies_a_whole_one_is_in_place(released, tmp_path, monkeypatch):
    flags = ["--data", "faq.csv", "--fresh", "--epochs", 1, "--set", "HIDDEN_SIZE=8"]
    prepare(released, "faq.csv")
    replace, sizes = Path.replace, []
    for survived in range(6):
        workspace, count = shutil.copytree(released, tmp_path / str(survived)), itertools.count()

        def dying(self, target, count=count, survived=survived):
            if tmp_path in self.parents and next(count) >= survived:
                raise KeyboardInterrupt
            return replace(self, target)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "replace", dying)
            main(workspace, *flags)
        run = Run(settings_for(workspace))
        assert run.read() and len(run.vocabulary()) == len(run.arrays()["embedding"])
        sizes.append(run.record.settings["HIDDEN_SIZE"])
        old = [name for name in run.others() if "old" in name]
        assert all(says(workspace, run=name) == ANSWER for name in old or [None])
    assert sizes == [16, 16, 8, 8, 8, 8]
    main(tmp_path / "2", "--epochs", 2, "--set", "HIDDEN_SIZE=8")
    assert len(history(tmp_path / "2")) == 1


def test_a_full_disk_during_fresh_changes_nothing(released, monkeypatch):
    def no_space(path):
        raise OSError(28, "No space left on device")

    def runs():
        files = snapshot(released / "checkpoints").items()
        return {p: content for p, content in files if not p.name.startswith((".lock", "events"))}

    before = runs()
    monkeypatch.setattr("tensorbro.training.runs.sync", no_space)
    with pytest.raises(UserError, match="No space left"):
        main(released, "--data", "faq.csv", "--fresh", "--epochs", 1, *TINY)
    assert runs() == before


def test_the_users_own_files_are_never_overwritten(tmp_path, toy):
    names = ["manifest.json", "retrieval.json", *(f"index/{n}/notes.txt" for n in range(7))]
    own = [tmp_path / "processed" / name for name in names]
    for path in own:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text('{"format": "mine", "files": []}')
    tensorbro.load(tmp_path, bot="retrieval", data=toy)
    assert tensorbro.load(tmp_path, bot="retrieval").say(QUESTION).text == ANSWER
    prepare(tmp_path, str(toy))
    assert prepare(tmp_path).sources == [str(toy)]
    assert {path.read_text() for path in own} == {'{"format": "mine", "files": []}'}


@pytest.mark.parametrize("name", ["checkpoints/run.json", "checkpoints/vocab.json"])
def test_a_missing_key_is_named(released, name):
    whole = json.loads((released / name).read_text())
    for key in whole.keys() - {"best"}:
        (released / name).write_text(json.dumps({k: v for k, v in whole.items() if k != key}))
        with pytest.raises(UserError, match=f"damaged .*`{key}`"):
            says(released)


def test_a_cut_off_history_costs_only_its_last_line(released):
    path, lines = released / "checkpoints/bo/history.jsonl", 4
    path.write_bytes(path.read_bytes()[:-20])
    main(released, "--mode", "submit", "--run", "bo")
    main(released, "--run", "bo", "--epochs", 1)
    assert len([*map(json.loads, path.read_text().splitlines())]) == lines
