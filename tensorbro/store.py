"""What users have told the bot and taught it, in one SQLite file.

Each change is a transaction of its own, so a killed chat loses none and two chats can share it.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from tensorbro.english.facts import MANY, OPPOSITES, Fact, mentions
from tensorbro.errors import StoreError, UserError
from tensorbro.settings import Settings
from tensorbro.text.cleaning import one_line

FORMAT = 1
WAIT_SECONDS = 30
NOBODY = ""  # the teacher of an approved lesson, once they have been erased
_TABLES = (
    "CREATE TABLE facts (user TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL)",
    "CREATE INDEX facts_by_user ON facts (user)",
    """CREATE TABLE lessons (
        number INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT NOT NULL, prompt TEXT NOT NULL,
        reply TEXT NOT NULL, approved INTEGER NOT NULL DEFAULT 0)""",
    """CREATE TABLE reminders (
        number INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT NOT NULL, due REAL NOT NULL,
        text TEXT NOT NULL)""",
    f"PRAGMA user_version = {FORMAT}",
)


class Lesson(NamedTuple):
    number: int
    user: str
    prompt: str
    reply: str
    approved: bool


class Reminder(NamedTuple):
    number: int
    due: float  # Unix time
    text: str


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def of(cls, settings: Settings) -> "Store":
        return cls(settings.data_folder / settings.MEMORY_FILE)

    def facts(self, user: str) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        query = "SELECT key, value FROM facts WHERE user = ? ORDER BY rowid"
        for key, value in self._read(query, user):
            found.setdefault(key, []).append(value)
        return found

    def remember(self, user: str, facts: Sequence[Fact]) -> list[Fact]:
        """Stores facts in place of those they outdate. Gives the ones that changed something."""
        changed = []
        with self._transaction() as database:
            for fact in facts:
                query = "SELECT rowid, key, value FROM facts WHERE user = ?"
                rows = database.execute(query, [user]).fetchall()
                old = [[row] for row, key, value in rows if _outdates(fact, key, value)]
                database.executemany("DELETE FROM facts WHERE rowid = ?", old)
                if fact.holds:
                    database.execute("INSERT INTO facts VALUES (?, ?, ?)", [user, *fact[:2]])
                if fact.holds or old:
                    changed.append(fact)
        return changed

    def forget(self, user: str, facts: Sequence[Fact]) -> None:
        with self._transaction() as database:
            query = "DELETE FROM facts WHERE user = ? AND key = ? AND value = ?"
            database.executemany(query, [(user, *fact[:2]) for fact in facts])

    def erase(self, user: str) -> None:
        """All that is theirs. An approved lesson is everyone's, so it only loses its teacher."""
        with self._transaction() as database:
            query = "UPDATE lessons SET user = ? WHERE user = ? AND approved"
            database.execute(query, [NOBODY, user])
            for table in ("facts", "lessons", "reminders"):
                database.execute(f"DELETE FROM {table} WHERE user = ?", [user])

    def lessons(self, user: str | None = None) -> list[Lesson]:
        """Oldest first: a user's own and the approved ones, or with no user, all."""
        query = "SELECT * FROM lessons WHERE approved OR user = coalesce(?, user) ORDER BY number"
        return [Lesson(*row) for row in self._read(query, user)]

    def teach(self, user: str, prompt: str, reply: str) -> None:
        query = "INSERT INTO lessons (user, prompt, reply) VALUES (?, ?, ?)"
        self._write(query, user, prompt, reply)

    def approve(self, number: int) -> None:
        self._write("UPDATE lessons SET approved = 1 WHERE number = ?", number)

    def unteach(self, number: int) -> None:
        self._write("DELETE FROM lessons WHERE number = ?", number)

    def reminders(self, user: str) -> list[Reminder]:
        query = "SELECT number, due, text FROM reminders WHERE user = ? ORDER BY due"
        return [Reminder(*row) for row in self._read(query, user)]

    def remind(self, user: str, due: float, text: str) -> int:
        with self._transaction() as database:
            query = "INSERT INTO reminders (user, due, text) VALUES (?, ?, ?)"
            return database.execute(query, [user, due, text]).lastrowid or 0

    def unremind(self, number: int) -> bool:
        """False where another chat got there first."""
        return bool(self._write("DELETE FROM reminders WHERE number = ?", number))

    def _read(self, query: str, *values: object) -> list[tuple]:
        if not self.path.exists():
            return []
        with self._transaction(writes=False) as database:
            return database.execute(query, values).fetchall()

    def _write(self, query: str, *values: object) -> int:
        with self._transaction() as database:
            return database.execute(query, values).rowcount

    @contextmanager
    def _transaction(self, writes: bool = True) -> Iterator[sqlite3.Connection]:
        try:
            if not self.path.exists():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.touch(mode=0o600)
            with closing(sqlite3.connect(self.path, WAIT_SECONDS)) as database, database:
                database.execute("PRAGMA secure_delete = ON")  # what is forgotten leaves the file
                if writes or not _format_of(database):
                    database.execute("BEGIN IMMEDIATE")
                found = _format_of(database)
                if found > FORMAT:
                    raise StoreError(
                        f"{self.path} has format {found}, and this TensorBro reads format "
                        f"{FORMAT}. Update TensorBro."
                    )
                for statement in () if found else _TABLES:
                    database.execute(statement)
                yield database
        except (sqlite3.DatabaseError, OSError) as error:
            raise StoreError(
                f"Cannot use the memory in {self.path}: {error}. If it is damaged, move it aside."
            ) from None


def _format_of(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


def _outdates(fact: Fact, key: str, value: str) -> bool:
    if key != fact.key and not (fact.holds and OPPOSITES.get(fact.key) == key):
        return False
    if not fact.holds:
        return mentions(value, fact.value)
    if key == "has":  # "two cats" takes the place of "a cat"
        return mentions(value, fact.value.split()[-1])
    return key not in MANY or (mentions(value, fact.value) and mentions(fact.value, value))


def user_key(name: str) -> str:
    """`Alice` and ` alice ` are one user."""
    if not (key := one_line(name.encode(errors="replace").decode()).casefold()):
        raise UserError("A user's name cannot be empty.")
    return key
