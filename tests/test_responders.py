"""ELIZA, retrieval, the hybrid and the duet."""

import pytest
from conftest import (
    generator_in,
    main,
    session_in,
)

import tensorbro
from tensorbro.errors import UserError
from tensorbro.responders.eliza import Eliza
from tensorbro.responders.eliza_script import Script

HELP_DESK = """question,answer
How can I connect to WiFi,Go to Settings → Wifi. Select [Office].
How do I install Ubuntu 16.04,Download it from https://example.org/?os=u&copy=1
How can I install Java,Download the jdk.
Which NVIDIA driver do I need for GTX 1080 Ti,sudo apt install nvidia-381
"""
SCRIPT = """; A comment (with a bracket
(WELCOME) START
(COLOUR = HUE) (RED DLIST(/ WARM)) (ME = YOU)
(LOW ((0) (FIRST) (SECOND) (NEWKEY)))
(HIGH 5 ((0 HIGH 2 (/WARM) 0) (TWO 3 THEN 4)) ((0 (*A B) 0) (=LINKED)) ((0) (NEWKEY)))
(LINKED ((0) (ARRIVED)))
(ROUND (=ABOUT)) (ABOUT (=ROUND))
(SWAP ((1 SWAP 1) (PRE (3 ECHO 1) (=ECHO))))
(ECHO ((0) (SAID 1)))
(MY = YOUR ((0) (NOTED)))
(MEMORY MY (0 YOUR 0 = RECALL 3) (0 YOUR 0 = RECALL 3) (0 YOUR 0 = RECALL 3) (0 YOUR 0 = RECALL 3))
(NONE ((0) (NOTHING)))
()
"""


@pytest.mark.parametrize(
    ("lines", "replies"),
    [
        (["low", "low", "low", "low"], ["FIRST", "SECOND", "NOTHING", "FIRST"]),
        (["low high colour me red"], ["TWO HUE YOU THEN RED"]),
        (["low high b", "low high"], ["ARRIVED", "FIRST"]),
        (["well, so. echo this but not that"], ["SAID ECHO THIS"]),
        (["x swap y", "round"], ["SAID Y ECHO X", "NOTHING"]),
        (["my cat naps", "hm", "hm", "hm"], ["NOTED", "NOTHING", "RECALL CAT NAPS", "NOTHING"]),
    ],
)
def test_the_eliza_engine(tmp_path, lines, replies):
    (tmp_path / "script").write_text(SCRIPT, encoding="utf-8-sig", newline="\r\n")
    eliza = Eliza(Script(tmp_path / "script"))
    assert [eliza.respond([line]).text for line in lines] == replies


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("\n(NONE ((0) (HM)", "line 2: a . is never"),
        ("(A ((0) (B)))", "no NONE"),
        ("(NONE ((0) (2)))", "line 1"),
    ],
)
def test_a_bad_script_is_named(tmp_path, script, cause):
    (tmp_path / "script").write_text(script)
    with pytest.raises(UserError, match=cause):
        session_in(tmp_path, "eliza", ELIZA_SCRIPT=str(tmp_path / "script"))


@pytest.mark.parametrize("similarity", ["cosine", "jaccard", "euclidean", "pearson"])
def test_a_help_desk_needs_no_training(tmp_path, similarity):
    (tmp_path / "faq.csv").write_text(HELP_DESK, encoding="utf-8")
    desk = tensorbro.load(tmp_path, bot="retrieval", data="faq.csv", SIMILARITY=similarity)
    assert desk.say("How do I connect to WiFi").text == "Go to Settings → Wifi. Select [Office]."
    assert desk.say("how to instal ubuntu 16.04?").text.endswith("?os=u&copy=1")
    assert desk.say("How do I bake a cake").confidence == 0


def test_the_index_is_cached_until_its_source_changes(tmp_path):
    def answer():
        return tensorbro.load(tmp_path, bot="retrieval").say("How can I install Java").text

    (tmp_path / "faq.csv").write_text(HELP_DESK, encoding="utf-8")
    tensorbro.load(tmp_path, bot="retrieval", data="faq.csv")
    [built] = tmp_path.glob("processed/index/*/text.npy")
    stamp = built.stat().st_mtime_ns
    assert answer() == "Download the jdk." and built.stat().st_mtime_ns == stamp
    for array in sorted(built.parent.iterdir()):
        content = array.read_bytes()
        for damaged in (content[:-3], content[:-8] + b"\xff" * 8):
            array.write_bytes(damaged)
            assert answer() == "Download the jdk."
    (tmp_path / "faq.csv").write_text(HELP_DESK.replace("jdk", "JRE"), encoding="utf-8")
    assert answer() == "Download the JRE."


def test_the_index_is_bounded(tmp_path):
    desk = tensorbro.load(tmp_path, bot="retrieval", data="smalltalk", INDEX_SIZE=10)
    assert len(desk.bot.index) == 10


def test_retrieval_by_the_models_word_vectors(trained):
    desk = tensorbro.load(trained, bot="retrieval", REPRESENTATION="vectors")
    reply = desk.say("do you play chess?")
    assert "chess" in reply.reason and reply.confidence > 0.99


def test_each_part_of_the_hybrid_has_its_turn(trained):
    chat = tensorbro.load(trained, seed=0)
    lines = ["Good morning", "how old are you", "I'm Ada", "the moon was so bright over that hill"]
    assert [chat.say(line).source for line in lines] == [
        "retrieval",
        "persona",
        "memory",
        "seq2seq",
    ]


def test_offers_compete_in_the_reranker_and_can_be_barred(trained_once):
    generator = generator_in(trained_once)
    generator.allows = lambda text: text == "Nice to meet you!"
    assert generator.respond(["hello"], ["Nice to meet you!", "Bye."]).source == "retrieval"
    generator.allows = lambda text: False
    assert generator.respond(["hello"], ["Nice to meet you!"]) is None


@pytest.mark.parametrize(
    "bots", [("eliza", "eliza"), ("hybrid", "seq2seq"), ("retrieval", "eliza")]
)
def test_a_duet_never_repeats_a_line(trained, capsys, bots):
    main(trained, "--mode", "duet", "--bot", bots[0], "--other-bot", bots[1], "--turns", 40)
    lines = [line.partition(": ")[2] for line in capsys.readouterr().out.splitlines()]
    assert len(lines) == len(set(lines)) == 40
    assert not (trained / "data/memory.db").exists()
