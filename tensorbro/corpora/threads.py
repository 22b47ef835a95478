"""Comments that name the one they reply to: Reddit's dumps and ConvoKit's utterances."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from tensorbro.corpora.dialogue import Dialogue, Turn
from tensorbro.corpora.entries import Entry
from tensorbro.corpora.json_chats import each_record, text_of

WINDOW = 400_000  # comments; a reply finds its parent at least this far back
CONTEXT = 3  # turns that a branch repeats from before its fork
_QUOTE = re.compile(r"(?m)^(?:>|&gt;).*$")
_MARKDOWN_LINK = re.compile(r"\[([^\]\n]{0,200})\]\([^)\s]{1,500}\)")


class Comment(NamedTuple):
    id: str
    parent: str
    thread: str
    speaker: str
    text: str


def read_reddit(entry: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    def comment(record: Any) -> list[Comment]:
        body, author = record["body"], record.get("author") or ""
        is_gone = body in ("[deleted]", "[removed]") or author == "AutoModerator"
        text = "" if is_gone else _MARKDOWN_LINK.sub(r"\1", _QUOTE.sub("", body))
        kind, _, parent = str(record["parent_id"]).partition("_")
        speaker = "" if author == "[deleted]" else author
        parent = "" if kind == "t3" else parent  # t3 is the post, whose ids overlap the comments'
        return [Comment(str(record["id"]), parent, str(record.get("link_id", "")), speaker, text)]

    return _branches(each_record(entry, comment, lambda: flaws.update(["malformed lines"])), True)


def read_convokit(entry: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    def comment(record: Any) -> list[Comment]:
        parent = record.get("reply-to", record.get("reply_to"))
        thread = record.get("conversation_id", record.get("root"))
        speaker = record.get("speaker", record.get("user", ""))
        fields = (record["id"], parent, thread, speaker, record["text"])
        return [Comment(*map(text_of, fields))]

    return _branches(each_record(entry, comment), False)


def _branches(comments: Iterator[Comment], joins: bool) -> Iterator[Dialogue]:
    """The path to each last reply. What an earlier path has covered is only context."""
    earlier: dict[str, Comment] = {}
    while window := {comment.id: comment for comment in islice(comments, WINDOW)}:
        if joins:
            _join_self_replies(window)
        parents = {comment.parent for comment in window.values()}
        leaves = [comment for comment in window.values() if comment.id not in parents]
        forks = Counter(leaf.thread for leaf in leaves)
        covered: set[str] = set()
        for leaf in leaves:
            path: list[Turn] = []
            context = 0
            comment: Comment | None = leaf
            while comment and context < CONTEXT:
                context += comment.id in covered or comment.id not in window
                covered.add(comment.id)
                path.append(Turn(comment.speaker, comment.text))
                comment = window.get(comment.parent) or earlier.get(comment.parent)
            thread = leaf.thread if forks[leaf.thread] > 1 else ""
            yield Dialogue(path[::-1], context=max(1, context), thread=thread)
        earlier = window


def _join_self_replies(window: dict[str, Comment]) -> None:
    """Someone's reply to themselves takes in the comment that it carries on."""
    replies = Counter(comment.parent for comment in window.values())
    for comment in list(window.values()):
        parent = window.get(comment.parent)
        if parent and comment.id in window and comment.speaker == parent.speaker != "":
            text = f"{parent.text} {window[comment.id].text}"[:10_000]
            window[comment.id] = comment._replace(parent=parent.parent, text=text)
            if replies[parent.id] == 1:
                del window[parent.id]
