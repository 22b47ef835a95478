"""Each format's reader, on one conversation written in all of them."""

import bz2
import csv
import gzip
import io
import json
import lzma
import shutil
import zipfile
from collections import Counter

import pytest
import zstandard
from conftest import (
    read,
    run,
    session_in,
    settings_for,
    talk,
)
from hypothesis import given
from hypothesis import strategies as st

import data
from tensorbro.corpora import entries, everyday, finding, threads
from tensorbro.corpora.privacy import scrub
from tensorbro.errors import UserError
from tensorbro.text.cleaning import clean

PAIRS = [("Hi. Café later?", "Yes, at five."), ("Yes, at five.", "Good."), ("Awake?", "No.")]
SAID = [
    ("Ann", "Hi.", 0),
    ("Ann", "Café later?", 1),
    ("Bo", "Yes, at five.", 2),
    ("Ann", "Good.", 3),
    ("Bo", "Awake?", 600),
    ("Ann", "No.", 601),
]
TALKS = [["Hi. Café later?", "Yes, at five.", "Good."], ["Awake?", "No."]]


def lines(*objects):
    return "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in objects)


def whatsapp(stamp):
    said = [f"{stamp(minute)}{name}: {text}" for name, text, minute in SAID]
    said[1:2] = [
        f"{stamp(1)}Ann: Café",
        "later?",
        f"{stamp(1)}Bo: <Media omitted>",
        f"{stamp(1)}Bo left",
    ]
    return "\n".join(said) + "\n"


def comments(**keys):
    return [
        {
            "id": f"{n}x{i}",
            keys["text"]: text,
            keys["thread"]: f"t3_{n}",
            keys["parent"]: keys["id"].format(f"{n}x{i - 1}") if i else keys["root"],
        }
        for n, turns in enumerate(TALKS)
        for i, text in enumerate(turns)
    ]


FILES = {
    "android": whatsapp(lambda m: f"1/29/18, {m // 60 + 1}:{m % 60:02}\u202fPM - "),
    "ios": whatsapp(lambda m: f"\u200e[29.01.18, {m // 60:02}:{m % 60:02}:03] "),
    "korean": whatsapp(lambda m: f"2018. 1. 29. 오후 {m // 60 + 1}:{m % 60:02} - "),
    "finnish": whatsapp(lambda m: f"29.1.2018 klo {m // 60}.{m % 60:02} - "),
    "telegram": json.dumps(
        {
            "messages": [
                {"type": "message", "date_unixtime": str(60 * m), "from": n, "text": [t]}
                for n, t, m in SAID
            ]
        },
        indent=1,
    ),
    "messenger": json.dumps(
        {
            "messages": [
                {
                    "sender_name": n,
                    "timestamp_ms": 1 + 60_000 * m,
                    "content": t.encode().decode("latin-1"),
                }
                for n, t, m in SAID[::-1]
            ]
        }
    ),
    "reddit": lines(
        *comments(text="body", thread="link_id", parent="parent_id", id="t1_{}", root="t3_0x1")
    ),
    "convokit": lines(
        *comments(text="text", thread="conversation_id", parent="reply-to", id="{}", root=None)[
            ::-1
        ]
    ),
    "messages": lines(
        *(
            {
                "messages": [
                    {"role": "system", "content": "Be nice."},
                    *({"role": "ab"[i % 2], "content": t} for i, t in enumerate(turns)),
                ]
            }
            for turns in TALKS
        )
    ),
    "dailydialog": "Hi . Café later ? __eou__ Yes , at five . __eou__ Good . __eou__\n"
    "Awake ? __eou__ No . __eou__\n",
    "parlai": lines(*({"dialogue": [{"text": text} for text in turns]} for turns in TALKS)),
    "srt": "1\n00:00:01,000 --> 00:00:02,000\n<i>Hi. Café</i>\n\n"
    "2\n00:00:02,100 --> 00:00:03,000\nlater?\n\n"
    "3\n00:00:04,000 --> 00:00:05,000\n- Yes, at five.\n- [laughs] Good.\n\n"
    "4\n00:05:00,000 --> 00:05:01,000\nAwake?\n\n"
    "5\n00:05:02,000 --> 00:05:03,000\nNo.\n",
    "chatterbot": "categories:\n- x\nconversations:\n"
    + "".join("- - " + "\n  - ".join(t) + "\n" for t in TALKS),
    "scenes": "Episode one\n\nSCENE;Text;Speaker\n"
    + "".join(f"{m // 600};{t};{n}\n;;\n" for n, t, m in SAID),
    "timed": "time\tfrom\tmessage\n"
    + "".join(f"2020-01-01 {m // 60:02}:{m % 60:02}\t{n}\t{t}\n" for n, t, m in SAID),
    "questions": "Question,Answer\n" + "".join(f'"{q}", "{a}"\n' for q, a in PAIRS),
    "transcript": "".join(
        "[Scene: home]\n" * (m == 600) + f"{n} (softly): {t}\n" for n, t, m in SAID
    ),
    "twitter": "".join(f"{q}\n{a}\n" for q, a in PAIRS),
}
PACKERS = [gzip.compress, bz2.compress, lzma.compress, zstandard.compress]


def read_text(tmp_path, text, name="file"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read(tmp_path / name)[0]


@pytest.mark.parametrize("name", FILES)
def test_each_format_is_known_by_its_content_however_it_was_saved(tmp_path, name):
    text, archive = FILES[name], io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        packed.writestr("chat/it.txt", text)
        packed.writestr("chat/README", "About\nthis\n")
        packed.writestr("chat/photo.jpg", b"\xff\0")
    saved = [text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16")]
    saved += [
        (text + "\n\n").encode(),
        archive.getvalue(),
        *(pack(text.encode()) for pack in PACKERS),
    ]
    saved += [text.encode("cp1252")] if max(text) < "\xff" else []
    for content in saved:
        assert sorted(read_text(tmp_path, content)) == sorted(PAIRS)


cells = st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]) | st.sampled_from(',;"\n'))


@given(rows=st.lists(st.tuples(cells, cells), min_size=1), delimiter=st.sampled_from(",;\t"))
def test_any_table_comes_back(tmp_path_factory, rows, delimiter):
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter).writerows([("question", "answer"), *rows])
    expected = [(clean(q), clean(a)) for q, a in rows if clean(q) and clean(a)]
    assert read_text(tmp_path_factory.getbasetemp(), table.getvalue()) == expected


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", 'question,answer\na,b\nc,"d\ne,f\n', "a.csv, line 3: a quotation mark"),
        ("a.csv", "question,answer\na,b\nc,d, e\n", "line 3: this row has more cells"),
        ("a.csv", "one,two,three\n1,2,3\n", "line 1: .* names no columns"),
        ("a.jsonl", FILES["messages"] + '{"messages": [\n', "line 3: this is not valid JSON"),
        ("a.jsonl", FILES["messages"] + '{"other": 1}\n', "line 3: this lacks 'messages'"),
        ("a.yml", "conversations:\n- - a\n  - [b\n", "line 4: this is not valid YAML"),
        ("a.txt", "a\nb\nc\n", "line 3: .* no reply"),
        ("a.txt", "a\n" + "b" * (entries.MAX_LINE + 1), "line 2: this line is over"),
        ("a.gz", gzip.compress(b"\n" * 40_000_000), "over 100 times its size"),
        ("a.zst", zstandard.compress(FILES["reddit"].encode())[:-9], "Cannot unpack"),
        ("a.bin", b"\x89PNG\0\0\0\r\xff", "not text"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_file_is_named_with_its_line(tmp_path, name, text, cause):
    with pytest.raises(UserError, match=cause):
        read_text(tmp_path, text, name)


def test_a_thread_gives_each_reply_once_even_across_windows(tmp_path, monkeypatch):
    tree = {"a": "t3_p", "b": "t1_a", "c": "t1_b", "d": "t1_b", "e": "t1_d", "f": "t1_gone"}
    dump = lines(
        *({"id": i, "parent_id": p, "link_id": "t3_p", "body": i} for i, p in tree.items())
    )
    for window in (100, 2):
        monkeypatch.setattr(threads, "WINDOW", window)
        assert sorted(map("".join, read_text(tmp_path, dump + "{cut"))) == ["ab", "bc", "bd", "de"]


def test_midnight_and_month_ends_are_no_pause(tmp_path):
    text = "4/30/21, 11:58 PM - A: one\n5/1/21, 12:01 AM - B: two\n5/1/21, 12:01 PM - A: three\n"
    assert read_text(tmp_path, text) == [("one", "two")]


@pytest.mark.parametrize(
    "secret",
    [
        "+44 7700 900123",
        "(555) 010-9999",
        "555.010.9999",
        "a.b@example.org",
        "https://x.example/a?b",
        "www.example.de",
        "example.com/me",
        "14 Elm Road",
    ],
)
def test_private_chats_lose_contact_details_and_help_desks_keep_them(tmp_path, secret):
    assert scrub(f"see {secret} at 10:30 on 12/03/2021") == "see at 10:30 on 12/03/2021"
    assert "010" not in scrub("Phone:5550109999")
    chat = f"1/2/21, 9:00 - +1 555 010 0000: Where?\n1/2/21, 9:01 - Bo: Try {secret} now\n"
    assert read_text(tmp_path, chat) == [("Where?", "Try now")]
    assert read_text(tmp_path, f"q\ta\nWhere?\t{secret}\n") == [("Where?", secret)]


def test_a_private_chat_is_neither_shown_nor_recited(tmp_path):
    (tmp_path / "chat.txt").write_text(FILES["android"], encoding="utf-8")
    report = run(tmp_path, "--data", "chat.txt", script="data.py").stderr
    assert "WhatsApp export (private)" in report and "five" not in report
    refused = run(tmp_path, "--mode", "chat", "--bot", "retrieval", input="Awake?\n")
    assert refused.returncode == 1 and "RECITE_PRIVATE" in refused.stderr
    assert finding.find(f"{tmp_path}/chat.txt:twitter", settings_for(tmp_path)).private


def test_format_overrides_and_is_remembered(tmp_path):
    (tmp_path / "log.txt").write_text("A: one\nB: two\n")
    shown = run(tmp_path, "--data", "log.txt", "--format", "twitter", script="data.py").stderr
    assert "A: one  ->  B: two" in shown and "up to date" in run(tmp_path, script="data.py").stderr


def test_nested_archives(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/dialogues_train.txt").write_text(FILES["dailydialog"], encoding="utf-8")
    (tmp_path / "in/dialogues_act_train.txt").write_text("1 2 3\n4 5\n")
    shutil.make_archive(tmp_path / "out/train", "zip", tmp_path / "in")
    for kind in ("zip", "gztar"):
        assert read(shutil.make_archive(tmp_path / "all", kind, tmp_path / "out"))[0] == PAIRS


def test_the_transcript_is_a_source_without_its_unapproved_corrections(tmp_path):
    chat = session_in(tmp_path)
    talk(chat, "I'm Ada", "ping", "you should have said pong", "ping", "tick", "wrong, say tock")
    chat.run("approve", "")
    source = finding.find("output_convo.txt", settings_for(tmp_path))
    texts = [
        [turn.text for turn in dialogue.turns]
        for dialogue in source.read({"unapproved corrections": 0})
    ]
    assert texts[0] == ["tick", "tock"] and texts[1][:3] == [
        "I'm Ada",
        "Nice to meet you, Ada!",
        "ping",
    ]
    assert "pong" not in str(texts) and "wrong" not in str(texts)


EMPATHETIC = """conv_id,utterance_idx,context,prompt,speaker_idx,utterance,selfeval,tags
hit:1_conv:2,1,proud,A race,0,I won_comma_ and got 1_comma_000 "points,5|5,
hit:1_conv:2,2,proud,A race,1,Well done!,5|5,,Wrong one|Another
hit:1_conv:2,4,proud,A race,1,A reply to a lost row.,5|5,
hit:2_conv:4,1,sad,A cat,0,My cat left.,5|5,
hit:2_conv:4,2,sad,A cat,1,Oh no.,5|5,
"""
CONVAI = """1 your persona: i bake.
2 partner's persona: i ski.
3 hi , what do you do ?\ti bake bread .\t\twrong one|another
4 i ski !\tfun .
1 your persona: i sing.
2 __SILENCE__\thello .
3 hey\tla la .
"""
SYNTHETIC = """user 1 personas,user 2 personas,Best Generated Conversation
"I ski.
I am tall.",I bake.,"User 1: What do you do?
User 2: I bake, mostly.
(Later that day)
User 1: I'm [user 1's name].
User 2: Hi.
User 2: Still there?
User 1: Yes."
"""
SKIS, BAKES = 'About you: "I ski. I am tall."', 'About you: "I bake."'


@pytest.mark.parametrize(
    ("name", "text", "wanted"),
    [
        (
            "empatheticdialogues",
            EMPATHETIC,
            [('I won, and got 1,000 "points', "Well done!", ""), ("My cat left.", "Oh no.", "")],
        ),
        (
            "personachat",
            CONVAI,
            [
                ("hi, what do you do?", "i bake bread.", 'About you: "i bake."'),
                ("i bake bread.", "i ski!", 'About you: "i ski."'),
                ("i ski!", "fun.", 'About you: "i bake."'),
                ("hello.", "hey", ""),
                ("hey", "la la.", 'About you: "i sing."'),
            ],
        ),
        (
            "personachat",
            SYNTHETIC,
            [("What do you do?", "I bake, mostly.", BAKES), ("Still there?", "Yes.", SKIS)],
        ),
    ],
)
def test_named_corpora_give_each_reply_its_speakers_persona(tmp_path, name, text, wanted):
    (tmp_path / name).mkdir()
    (tmp_path / name / "part").write_text(text)
    talks = finding.find(name, settings_for(DATA_PATH=str(tmp_path))).read(Counter())
    pairs = [pair for talk in talks for pair in data.to_pairs(talk, Counter())]
    assert [(pair.prompt, pair.reply, pair.brief) for pair in pairs] == wanted


def test_everyday_teaches_only_the_bots_turns():
    lines = [
        line
        for path in everyday.FOLDER.glob("*.txt")
        for line in path.read_text("utf-8").split("\n")
    ]
    bots = [line for line in lines if line and not line.startswith(("> ", "self: ", "known: "))]
    assert sorted(reply for _, reply in read("everyday")[0]) == sorted(map(clean, bots))
