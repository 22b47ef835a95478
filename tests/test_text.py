import msgspec
import pytest
from conftest import UNKNOWN, settings_for, tokenizer_of
from hypothesis import given
from hypothesis import strategies as st

from data import STEPS
from data import basic_tokenizer as tokenize
from tensorbro.text.cleaning import clean
from tensorbro.text.vocabulary import SPECIALS, Vocabulary

CORPUS = [
    "Hello, John. I think Paris is nice.",
    "Well, John works for the FBI at 9.",
    "Is room 5 nice? The end is near, and the FBI is in room 5.",
    "Yes, it's well-known. Hello!",
]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Hello, World!", "hello , world !"),
        ("Don’t! I'm John's pal, it's goin' fine", "don't ! i'm john 's pal , it's goin' fine"),
        ("In 1999 it cost $3.50 at 9:30", "in #### it cost $ #.## at #:##"),
        ("<U>Now</U> <i>go</i> [quietly]", "now go quietly"),
        ("&quot;Tom &amp; Jerry&quot;", '" tom & jerry "'),
        ("one<br>two\tthree\u2028four", "one two three four"),
        ("Wait… no—yes - so-so", "wait ... no -- yes -- so - so"),
        ("don\x92t\x85", "don't ..."),
        ("Mr. Smith left the U.S.", "mr. smith left the u.s."),
        ("x < y and y > z", "x < y and y > z"),
        ("cafe\u0301 你好 नमस्ते 😀", "café 你 好 नमस्ते 😀"),
    ],
)
def test_tokenize(text, words):
    assert tokenize(clean(text)) == words.split()


@given(st.text())
def test_any_text_becomes_one_line_of_whole_tokens(text):
    cleaned = clean(text)
    assert len(cleaned.splitlines()) <= 1
    words = tokenize(cleaned)
    assert bool(words) == bool(cleaned)
    assert all(word.split() == [word] and word not in SPECIALS for word in words)
    assert not any(character.isdecimal() for word in words for character in word)


@given(st.text("abAB '.,!?\""))
def test_tokenizing_loses_only_case_and_spaces(text):
    assert "".join(tokenize(clean(text))) == text.lower().replace(" ", "")


@pytest.mark.parametrize(
    "text",
    [
        "I'm not sure, John.",
        "The FBI is in Paris. Is it John's?",
        'He said, "the end is near." Well... (maybe) it\'s well-known!',
        "Room 5 at 9.",
        "Yes -- the boys' room.",
        "你好。",
    ],
)
def test_spelling_restores_what_a_person_types(text):
    assert tokenizer_of(CORPUS).write(tokenize(text)) == text


def test_no_digit_placeholder_is_ever_written():
    assert "#" not in tokenizer_of([*CORPUS, "We are #1"]).write(["#", "####", "#th"])


def test_rare_words_are_unknown():
    tokenizer = tokenizer_of(CORPUS, THRESHOLD=2)
    assert tokenizer.tokens(tokenizer.special) == SPECIALS
    assert [index == UNKNOWN for index in tokenizer.encode("John Paris")] == [False, True]
    assert tokenizer.unknown_characters("paris") == 5


@pytest.mark.parametrize("kind", ["char", "subword"])
def test_small_tokens_spell_new_words_and_survive_saving(kind):
    saved = msgspec.json.encode(tokenizer_of(CORPUS, TOKENS=kind).vocabulary)
    tokenizer = STEPS.tokenizer(msgspec.json.decode(saved, type=Vocabulary), settings_for())
    ids = tokenizer.encode("Another restorer, John!")
    assert tokenizer.words(ids) == ["another", "restorer", ",", "john", "!"]
    assert tokenizer.unknown_characters("h😀") == 1


def test_context_is_newest_first_marked_and_bounded():
    def prompt(count, room, longest=72):
        sizes = {"CONTEXT_TURNS": count, "CONTEXT_TOKENS": room, "BUCKETS": [(longest, 9)]}
        tokenizer = tokenizer_of(["a b c d e f"] * 2, **sizes)
        return " ".join(tokenizer.tokens(tokenizer.prompt(["a", "b c d", "e f"])))

    assert prompt(1, 20) == prompt(3, 1) == "e f"
    assert prompt(3, 20) == "e f </s> b c d </s> a"
    assert prompt(3, 5) == "e f </s> c d"
    assert prompt(3, 20, longest=1) == "f"


@given(st.lists(st.text(), max_size=4))
def test_only_an_edited_tokenizer_is_reported(lines):
    tokenizer = tokenizer_of([*CORPUS, *map(clean, lines)])
    tokenizer.note_splits()
    assert not tokenizer.edit()
    tokenizer.split = lambda line: tokenize(line.replace("Paris", "Rome"))
    assert tokenizer.edit() == '"Paris" was "paris", and is now "rome"'
