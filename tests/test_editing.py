"""A student's loop: the edits of docs/change.md, made in a copy of the four files."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from conftest import ROOT, TINY, main, toy_pairs, write_pairs

from tensorbro.errors import UserError
from tensorbro.evaluation.comparison import paired_interval

EDITS = re.findall(
    r"(?s)In `(\w+\.py)`:\s+```diff\n(.*?)```", (ROOT / "docs/change.md").read_text()
)
PAIRS = [*toy_pairs(), *((f"R u gonna {n}?", f"No idea about {n}.") for n in "abcdefghij")]
PAIRS += [(f"R u {n}?", f"I am {n}.") for n in "abcdefghij"]


def student(folder, *arguments, script="chatbot.py"):
    options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(ROOT)}, "text": True}
    command = [sys.executable, script, *map(str, arguments)]
    return subprocess.run(command, input="hi\n", capture_output=True, **options)


def edit(folder, number):
    name, diff = EDITS[number]
    old, new = ("".join(row[1:] for row in diff.splitlines(True) if row[0] != s) for s in "+-")
    text = (folder / name).read_text()
    assert text.count(old) == 1
    (folder / name).write_text(text.replace(old, new))


@pytest.fixture(scope="module")
def before_any_edit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("student")
    for name in ("chatbot.py", "config.py", "data.py", "model.py", "requirements.txt"):
        shutil.copy(ROOT / name, folder)
    write_pairs(folder / "data/mine", PAIRS)
    assert student(folder, "--data", "mine", "--epochs", 3, *TINY).returncode == 0
    return folder


@pytest.fixture
def folder(before_any_edit, tmp_path):
    return shutil.copytree(before_any_edit, tmp_path / "copy")


def test_an_edit_of_the_tokenizer_reaches_the_data_and_old_runs_say_so(folder):
    assert "up to date" in student(folder, script="data.py").stderr
    edit(folder, 0)
    assert "Preparing" in student(folder, script="data.py").stderr
    assert "u" not in (folder / "processed/vocab.enc").read_text().split()
    chat, resumed = student(folder, "--mode", "chat"), student(folder, "--epochs", 1, *TINY)
    assert (chat.returncode, resumed.returncode) == (0, 1)
    assert all("splits differently" in done.stderr for done in (chat, resumed))


def test_an_edit_of_the_pairs_is_counted(folder):
    edit(folder, 1)
    assert "dull 10" in student(folder, script="data.py").stderr


def test_a_new_layer_is_named_inherited_around_and_compared(folder):
    edit(folder, 2)
    assert "the weight decoder/think is new" in student(folder, "--mode", "chat").stderr
    tuned = student(folder, "--from", "default", "--run", "new", "--epochs", 150)
    assert "start anew: decoder/think." in tuned.stderr

    edit(folder, 0)  # neither run was trained with this, so neither is opened with it
    compared = student(folder, "--mode", "eval", "--run", "new", "--against", "default", "--json")
    against = json.loads(compared.stdout)["against"]
    bits = against["figures"]["bits_per_char"]
    assert bits["interval"][0] <= bits["run"] - bits["against"] <= bits["interval"][1] < 0
    assert bits["verdict"] == "better" and "differently" not in compared.stderr
    assert against["settings"].keys() == {"model.py", "steps, with those of its parents"}
    assert {prompt for prompt, _, _ in against["replies"]} <= dict(PAIRS).keys()


def test_a_setting_of_ones_own_reaches_the_data_and_stays_with_the_run(folder):
    def change(name, old, new):
        (folder / name).write_text((folder / name).read_text().replace(old, new))

    change("config.py", "\nTHRESHOLD =", "\nLONGEST = 100\nTHRESHOLD =")
    change("data.py", "if text and turns:", "if text and turns and len(text) < config.LONGEST:")
    change("model.py", "tf.tanh(mixed)", "tf.tanh(mixed) * self.settings.LONGEST / 10")
    told = student(folder, "--run", "new", "--set", "LONGEST=17", "--epochs", 3, *TINY).stderr
    assert "left out by to_pairs" in told
    best = json.loads((folder / "checkpoints/new/run.json").read_text())["progress"]["best"]
    scored = student(folder, "--mode", "eval", "--run", "new", "--json")
    assert json.loads(scored.stdout)["bits_per_char"] == pytest.approx(best, rel=1e-4)
    assert "model.py has been edited" in student(folder, "--mode", "chat").stderr


def test_a_run_is_no_different_from_itself_in_the_table_and_the_report(trained, capsys):
    flags = ["--against", trained / "checkpoints", "--set", "EVAL_SAMPLE=10"]
    main(trained, "--mode", "eval", *flags)
    table = capsys.readouterr().out
    assert table.count("+0.000 to +0.000, no clear difference") == 4 and "No setting" in table
    main(trained, "--mode", "submit", *flags)
    with zipfile.ZipFile(trained / "submission.zip") as archive:
        assert archive.read("report.html").count(b"no clear difference") == 4
    with pytest.raises(UserError, match="no model in .*nope"):
        main(trained, "--mode", "eval", "--against", "nope")


def test_an_interval_covers_the_true_difference_about_95_times_in_100():
    random, covered = np.random.default_rng(0), []
    for _ in range(60):
        shared, ones = random.normal(0, 5, 100), np.ones(100)
        first, second = (np.column_stack([shared + random.normal(m, 1, 100), ones]) for m in (1, 0))
        low, high = paired_interval(first, second)
        covered.append(low < 1 < high)
        assert high - low < 0.8  # unpaired, it would be near 2.8
    assert np.mean(covered) > 0.85
