import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import (
    END,
    PAD,
    START,
    main,
    prepare,
    run,
    settings_for,
    snapshot,
    toy_pairs,
    write_cornell,
    write_pairs,
)

import data
from data import basic_tokenizer as tokenize
from tensorbro.dataset import spool
from tensorbro.dataset.processed import Processed
from tensorbro.errors import UserError
from tensorbro.text.vocabulary import SPECIALS

SPLITS = ("train", "valid", "test")
NAMES = ["".join(letters) for letters in itertools.product("bcdfghjk", "aeiou", "lmnprstvwz")]


def pairs_in(processed, split):
    return list(zip(processed.lines(f"{split}.enc"), processed.lines(f"{split}.dec"), strict=True))


@pytest.fixture
def films(tmp_path):
    talks = [["Hi.", "Hello!", f"I am {name}.", f"{name}?", f"Yes, {name}."] for name in NAMES]
    return write_cornell(tmp_path / "films", [*talks, ["HI .", "hello!"], ["Go on", "and " * 200]])


def test_files_follow_the_contract(tmp_path, films):
    processed = prepare(tmp_path, films, CONTEXT_TURNS=1)
    tokens = processed.lines("vocab.dec")
    assert tokens[:4] == SPECIALS and processed.lines("vocab.enc") == tokens
    for split in SPLITS:
        for side in ("enc", "dec"):
            texts = (tmp_path / f"processed/{split}.{side}").read_text().splitlines()
            rows = (tmp_path / f"processed/{split}_ids.{side}").read_text().splitlines()
            assert texts
            for text, row in zip(texts, rows, strict=True):
                ids = [tokens.index(w) if w in tokens else 1 for w in tokenize(text)]
                assert list(map(int, row.split())) == (ids if side == "enc" else [START, *ids, END])
    assert "Pairs dropped:  duplicate 400, too long 1" in processed.manifest.report


def test_conversations_stay_whole_and_no_pair_comes_twice(tmp_path, films):
    processed = prepare(tmp_path, films)
    everything = [pair for split in SPLITS for pair in pairs_in(processed, split)]
    assert len(everything) == len(set(everything))
    names = [{w for _, r in pairs_in(processed, s) for w in tokenize(r)} & {*NAMES} for s in SPLITS]
    assert sum(map(len, names)) == len(NAMES)
    assert 5 < len(names[1]) < 40
    assert processed.held_out("valid")[0].turns == ("Hi.", "Hello!")


def test_another_source_moves_nothing_out_of_training(tmp_path, films):
    before = set(pairs_in(prepare(tmp_path, films), "train"))
    assert before < set(pairs_in(prepare(tmp_path, "smalltalk", films), "train"))


@pytest.mark.parametrize("count", [2, 3, 10])
def test_tiny_corpora_still_validate(tmp_path, count):
    processed = prepare(tmp_path, write_pairs(tmp_path / "few", toy_pairs()[:count]))
    sizes = [len(pairs_in(processed, split)) for split in SPLITS]
    assert sizes[0] >= sizes[1] >= 1 and sum(sizes) == count


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        ([("", "")], "no prompt with a reply"),
        ([(f"{name} " * 99, name) for name in NAMES[:9]], "Raise BUCKETS"),
    ],
)
def test_unusable_corpora(tmp_path, pairs, cause):
    with pytest.raises(UserError, match=cause):
        prepare(tmp_path, write_pairs(tmp_path / "few", pairs))


def test_one_pair_is_prepared_but_cannot_train(tmp_path):
    assert pairs_in(prepare(tmp_path, write_pairs(tmp_path / "one", [("a", "b")])), "train")
    with pytest.raises(UserError, match="too little data"):
        main(tmp_path)


def test_a_weight_repeats_a_source_in_each_epoch(tmp_path, toy):
    processed = prepare(tmp_path, "smalltalk:0.5", f"{toy}:3")
    pairs = data.load_data(processed, settings_for(tmp_path))
    counts = np.bincount(pairs.sources)
    drawn = sum(len(draw.rows) for draw in pairs.epoch(np.random.default_rng(0)))
    assert drawn == pytest.approx(counts @ [0.5, 3], rel=0.05)
    assert prepare(tmp_path).manifest.weights == [0.5, 3]
    with pytest.raises(UserError, match="weight"):
        prepare(tmp_path, "smalltalk:0")


def test_spooling_changes_nothing_and_the_vocabulary_can_be_capped(tmp_path, monkeypatch):
    whole = prepare(tmp_path / "whole", "smalltalk", MAX_VOCAB=300)
    monkeypatch.setattr(spool, "BLOCK", 100)
    pieces = prepare(tmp_path / "pieces", "smalltalk", MAX_VOCAB=300)
    assert pieces.manifest.fingerprint == whole.manifest.fingerprint
    assert len(whole.vocabulary) == 300


def test_work_is_redone_only_when_something_changed(tmp_path, toy, capsys):
    def rebuilds(**changes):
        prepare(tmp_path, **changes)
        return "Preparing" in capsys.readouterr().err

    prepare(tmp_path, toy)
    capsys.readouterr()
    assert not rebuilds() and not rebuilds(HIDDEN_SIZE=8)
    assert rebuilds(THRESHOLD=3) and rebuilds()
    write_pairs(toy, toy_pairs()[1:])
    assert rebuilds() and not rebuilds()
    (tmp_path / "processed/train_ids.dec").unlink()
    assert rebuilds()


@pytest.mark.parametrize("survived", [0, 1, 5, 12])
def test_a_killed_rebuild_never_passes_for_whole(tmp_path, toy, films, monkeypatch, survived):
    prepare(tmp_path, toy)
    replace, count = Path.replace, itertools.count()

    def dying(self, target):
        if next(count) > survived:
            raise KeyboardInterrupt
        return replace(self, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", dying)
        prepare(tmp_path, films)
    assert not Processed(settings_for(tmp_path)).is_whole()
    again = prepare(tmp_path)
    assert again.is_whole() and again.sources == [str(films)] and not again.own_files()


def test_the_users_test_set_is_kept(tmp_path, toy):
    write_pairs(toy, [("Mine?", "Yours.")], "test")
    before = snapshot(toy)
    assert pairs_in(prepare(tmp_path, toy), "test") == [("Mine?", "Yours.")]
    assert snapshot(toy) == before


@pytest.mark.parametrize("after_another_corpus", [False, True])
def test_own_files_in_processed_are_used_and_never_touched(tmp_path, films, after_another_corpus):
    if after_another_corpus:
        prepare(tmp_path, films)
    folder = write_pairs(tmp_path / "processed", [(f"<i>{p}</i>", r) for p, r in toy_pairs()])
    (folder / "vocab.enc").write_text("my own list\n")
    (folder / "output_convo.txt").write_text("HUMAN ++++ hi\n")
    own = [folder / name for name in ("train.enc", "train.dec", "vocab.enc", "output_convo.txt")]
    before = [path.read_bytes() for path in own]
    for sources, mine in (([], True), ([], True), ([films], False), ([], False), ([folder], True)):
        processed = prepare(tmp_path, *sources)
        used = {pair for split in SPLITS for pair in pairs_in(processed, split)}
        assert (used == set(toy_pairs())) == mine
        assert [path.read_bytes() for path in own] == before
    moved = shutil.copytree(tmp_path, tmp_path / "moved", ignore=shutil.ignore_patterns("moved"))
    assert prepare(moved).sources == [str(moved / "processed")]


def test_an_epoch_has_every_pair_once_in_its_bucket(tmp_path):
    changes = {"BUCKETS": [(4, 6), (5, 7), (60, 60), (99, 99)], "BLANK_PROMPTS": 0.1}
    settings = settings_for(tmp_path, BATCH_SIZE=16, **changes)
    pairs = data.load_data(prepare(tmp_path, "smalltalk", **changes), settings)
    batches = [data.get_batch(pairs, draw) for draw in pairs.epoch(np.random.default_rng(0))]
    seen = [tuple(row[row > 0]) for batch in batches for row in batch.replies]
    assert sorted(seen) == sorted(tuple(row[row > 0]) for row in pairs.replies.padded(PAD))
    for prompts, replies, _, bucket in batches:
        assert np.all(np.array([prompts.shape[1], replies.shape[1]]) <= settings.BUCKETS[bucket])
    blanked = sum(row == [END] for batch in batches for row in batch.prompts.tolist())
    assert 0.05 < blanked / len(pairs) < 0.15
    resumed = data.get_batch(pairs, next(pairs.epoch(np.random.default_rng(0), skip=7)))
    assert np.array_equal(resumed.replies, batches[7].replies)


def test_the_command_reports_and_refuses(tmp_path, toy):
    done = run(tmp_path, "--data", toy, script="data.py")
    assert done.returncode == 0
    assert all(word in done.stderr for word in ("kept", "dropped", "Buckets", "Unknown rate"))
    refused = run(tmp_path, "--set", "HIDDEN_SIZE=abc", script="data.py")
    assert refused.returncode == 1
    assert refused.stderr == "HIDDEN_SIZE must be a whole number above 0, not 'abc'.\n"
