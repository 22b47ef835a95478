import hashlib
import http.server
import shutil
import socket
import threading
from pathlib import Path

import pytest
from conftest import (
    read,
    write_cornell,
    write_pairs,
)
from hypothesis import given
from hypothesis import strategies as st

from tensorbro.corpora import download, entries
from tensorbro.errors import UserError
from tensorbro.files import decode_lines

TALK = [["Don’t go—please…", "Wh\xady <U>not</U>?", "Café\tfirst."], ["Hi", "&quot;Hey&quot;"]]
ZIP_NAME = download.MIRRORS["cornell"][0].file_name
PAIRS = [("Don't go--please...", "Why not?"), ("Why not?", "Café first."), ("Hi", '"Hey"')]


def zipped(tmp_path):
    folder = write_cornell(tmp_path / "zip/cornell movie-dialogs corpus", TALK)
    twin = tmp_path / "zip/__MACOSX" / folder.name
    twin.mkdir(parents=True)
    (twin / "._movie_lines.txt").write_bytes(b"\0\5")
    return Path(shutil.make_archive(tmp_path / "corpus", "zip", tmp_path / "zip"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_cornell_however_it_was_saved(tmp_path, encoding, newline):
    assert read(write_cornell(tmp_path, TALK, encoding, newline)) == (PAIRS, {})


@given(st.lists(st.text(st.characters(exclude_characters="\0\r\n\ufeff", codec="utf-8"))))
def test_utf8_lines_come_back_as_written(lines):
    lines = ["first", *lines]
    assert decode_lines("".join(line + "\r\n" for line in lines).encode(), "file") == lines


def test_binary_is_refused():
    with pytest.raises(UserError, match="photo.png is not text"):
        decode_lines(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "photo.png")


def test_cornell_flaws_are_counted_and_never_bridged(tmp_path):
    write_cornell(tmp_path, [["a", "b", "", "c", "d"]])
    with (tmp_path / "movie_conversations.txt").open("a") as file:
        file.write("u0 +++$+++ u1 +++$+++ m0 +++$+++ ['L0', 'L99', 'L4']\n")
        file.write("u0 +++$+++ u1 +++$+++ m0 +++$+++ ['L0', 'L4")
    with (tmp_path / "movie_lines.txt").open("a") as file:
        file.write("L7 +++$+++ u0 +++")
    counts = {"empty or missing utterance": 4, "missing line ids": 1, "malformed lines": 2}
    assert read(tmp_path) == ([("a", "b"), ("c", "d")], counts)


def test_a_copy_in_the_data_folder_is_used(tmp_path):
    archive = zipped(tmp_path)
    assert read(archive)[0] == PAIRS
    assert read("cornell", tmp_path / "zip")[0] == PAIRS
    shutil.rmtree(tmp_path / "zip")
    assert read("cornell", tmp_path)[0] == PAIRS


@pytest.mark.parametrize(
    ("content", "cause"), [(b"<!DOCTYPE html>", "a web page"), (b"PK\3\4cut", "not a whole zip")]
)
def test_a_bad_zip_is_named(tmp_path, content, cause):
    (tmp_path / ZIP_NAME).write_bytes(content)
    with pytest.raises(UserError, match=cause):
        read("cornell", tmp_path)


def test_an_oversized_zip_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(entries, "MAX_ARCHIVE", 10)
    with pytest.raises(UserError, match="unpacks to over"):
        read(zipped(tmp_path))


@pytest.fixture
def served(tmp_path, monkeypatch):
    """What a server on loopback sends in place of Cornell's."""
    answer = {"status": 200, "body": zipped(tmp_path).read_bytes()}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(answer["status"])
            self.send_header("Content-Length", str(len(answer["body"])))
            self.end_headers()
            self.wfile.write(answer["body"])

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        url = f"http://127.0.0.1:{server.server_port}/{ZIP_NAME}"
        mirror = download.Mirror(url, hashlib.sha256(answer["body"]).hexdigest())
        for name in download.MIRRORS:
            monkeypatch.setitem(download.MIRRORS, name, [mirror])
        yield answer
        server.shutdown()


def test_download_happens_once_with_a_bar(tmp_path, served, capsys):
    assert read("cornell", tmp_path / "data")[0] == PAIRS
    assert "100%" in capsys.readouterr().err
    served["status"] = 500
    assert read("cornell", tmp_path / "data")[0] == PAIRS


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"body": b"PK other"}, "wrong checksum"),
        ({"body": b"<html>Log in</html>"}, "a web page"),
        ({"status": 404}, "Not Found"),
    ],
)
def test_a_failed_download_says_why_and_keeps_nothing(tmp_path, served, change, cause):
    served.update(change)
    with pytest.raises(UserError, match=f"(?s){cause}.*by hand.*{ZIP_NAME}"):
        read("cornell", tmp_path / "data")
    assert not list((tmp_path / "data").iterdir())


def test_no_network(tmp_path, served, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        dead = download.Mirror(f"http://127.0.0.1:{deaf.getsockname()[1]}/dead.zip", "")
        monkeypatch.setitem(download.MIRRORS, "cornell", [dead])
        download.MIRRORS["dailydialog"].insert(0, dead)
        assert read("dailydialog", tmp_path / "other")[0] == PAIRS  # from the second mirror
        with pytest.raises(UserError, match="(?s)Could not download.*by hand"):
            read("cornell", tmp_path / "data")


@pytest.mark.parametrize(
    ("prompts", "replies"),
    [
        ("a\nb", "x\ny\n\n\n"),
        ("\n\na\nb\n", "x\r\ny\r\n"),
        ("a\n\nb\n", "x\nskipped\ny\n"),
        ("\na\nb\n", "skipped\nx\ny\n\n"),
        ("\na\nb\nskipped\n", "skipped\nx\ny\n\n"),
        ("a\u2028\nb\x85\n", "x\ny\n"),
    ],
)
def test_aligned_files_stay_aligned(tmp_path, prompts, replies):
    (tmp_path / "train.enc").write_bytes(prompts.encode())
    (tmp_path / "train.dec").write_bytes(replies.encode())
    assert [(prompt[0], reply) for prompt, reply in read(tmp_path)[0]] == [("a", "x"), ("b", "y")]


def test_aligned_files_that_cannot_line_up(tmp_path):
    write_pairs(tmp_path, [("a\nb", "x")])
    with pytest.raises(UserError, match="train.enc has 2 lines but train.dec has 1"):
        read(tmp_path)
    (tmp_path / "train.dec").unlink()
    with pytest.raises(UserError, match="train.dec is missing"):
        read(tmp_path)


def test_unknown_sources(tmp_path):
    with pytest.raises(UserError, match="cornel does not exist"):
        read("cornel")
    with pytest.raises(UserError, match="not a corpus"):
        read(tmp_path)


def test_smalltalk_is_big_and_varied():
    pairs, flaws = read("smalltalk")
    assert len(set(pairs)) >= 1500 and not flaws
    assert len({reply for _, reply in pairs}) > 0.95 * len(pairs)
