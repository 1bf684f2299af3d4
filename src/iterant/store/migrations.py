"""The store's schema, as numbered steps.

A released step is never edited: what users have stored must open in every later release.
"""

import secrets
from string import Template
from typing import Literal

Dialect = Literal["sqlite", "postgres"]

# How each database spells what the statements below call $serial and so on.
_SPELLING = {
    "sqlite": {
        "serial": "INTEGER PRIMARY KEY AUTOINCREMENT",
        "bytewise": "",
        "bytes": "BLOB",
    },
    "postgres": {
        "serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "bytewise": 'COLLATE "C"',
        "bytes": "BYTEA",
    },
}

# Each step has statements for "both" databases, and then any for one of them.
MIGRATIONS: tuple[dict[str, tuple[str, ...]], ...] = (
    {
        "both": (
            "CREATE TABLE about (identity TEXT NOT NULL)",
            "INSERT INTO about VALUES ('$random')",
            """CREATE TABLE runs (
                number $serial,
                id TEXT $bytewise NOT NULL UNIQUE,
                strategy TEXT NOT NULL,
                title TEXT NOT NULL,
                caller TEXT NOT NULL,
                tag TEXT,
                status TEXT NOT NULL,
                created DOUBLE PRECISION NOT NULL,
                updated DOUBLE PRECISION NOT NULL,
                settings TEXT NOT NULL,
                outcome TEXT,
                owner TEXT,
                fence INTEGER NOT NULL,
                lease_until DOUBLE PRECISION NOT NULL,
                cancel_requested INTEGER NOT NULL DEFAULT 0,
                length INTEGER NOT NULL DEFAULT 0,
                last_write TEXT NOT NULL
            )""",
            "CREATE INDEX runs_of_caller ON runs (caller, number)",
            "CREATE INDEX runs_with_tag ON runs (tag) WHERE tag IS NOT NULL",
            "CREATE INDEX runs_under_way ON runs (status) WHERE status = 'running'",
            """CREATE TABLE entries (
                run BIGINT NOT NULL REFERENCES runs (number) ON DELETE CASCADE,
                position INTEGER NOT NULL,
                kind TEXT NOT NULL,
                key TEXT,
                at DOUBLE PRECISION NOT NULL,
                elapsed DOUBLE PRECISION NOT NULL,
                data TEXT NOT NULL,
                PRIMARY KEY (run, position)
            )""",
            """CREATE TABLE blobs (
                run BIGINT NOT NULL REFERENCES runs (number) ON DELETE CASCADE,
                digest TEXT NOT NULL,
                text TEXT NOT NULL,
                PRIMARY KEY (run, digest)
            )""",
            # The next three name a run by its id, since they are written before it exists.
            """CREATE TABLE tasks (
                run TEXT PRIMARY KEY,
                agent TEXT NOT NULL,
                caller TEXT NOT NULL,
                context TEXT NOT NULL,
                state TEXT NOT NULL,
                fence INTEGER NOT NULL,
                created DOUBLE PRECISION NOT NULL,
                updated DOUBLE PRECISION NOT NULL,
                data TEXT NOT NULL
            )""",
            "CREATE INDEX tasks_of_caller ON tasks (caller, context)",
            "CREATE INDEX tasks_waiting ON tasks (agent) WHERE state = 'waiting'",
            """CREATE TABLE binary_blobs (
                run TEXT NOT NULL,
                digest TEXT NOT NULL,
                data $bytes NOT NULL,
                PRIMARY KEY (run, digest)
            )""",
            """CREATE TABLE submissions (
                run TEXT PRIMARY KEY,
                ticket TEXT NOT NULL,
                document TEXT NOT NULL,
                cancelled INTEGER NOT NULL DEFAULT 0,
                refusal TEXT
            )""",
            """CREATE TABLE lessons (
                number $serial,
                agent TEXT NOT NULL,
                caller TEXT NOT NULL,
                goal TEXT NOT NULL,
                text TEXT NOT NULL,
                run TEXT NOT NULL,
                created DOUBLE PRECISION NOT NULL,
                expires DOUBLE PRECISION NOT NULL
            )""",
            "CREATE INDEX lessons_of_agent ON lessons (agent, caller)",
        ),
        "sqlite": (
            """CREATE VIRTUAL TABLE lesson_words USING fts5 (
                goal, text, content = lessons, content_rowid = number, tokenize = 'porter unicode61'
            )""",
            """CREATE TRIGGER lesson_added AFTER INSERT ON lessons BEGIN
                INSERT INTO lesson_words (rowid, goal, text)
                VALUES (new.number, new.goal, new.text);
            END""",
            """CREATE TRIGGER lesson_removed AFTER DELETE ON lessons BEGIN
                INSERT INTO lesson_words (lesson_words, rowid, goal, text)
                VALUES ('delete', old.number, old.goal, old.text);
            END""",
        ),
        "postgres": (
            "ALTER TABLE about ADD version INTEGER",  # SQLite has a pragma for it
            # Without its punctuation, dates.py is two words, as it is to SQLite. A vector has
            # a limit of 1 MB.
            """ALTER TABLE lessons ADD words TSVECTOR GENERATED ALWAYS AS (to_tsvector(
                'english',
                regexp_replace(left(text || ' ' || goal, 50000), '[[:punct:]\\uffff]', ' ', 'g')
            )) STORED""",
            "CREATE INDEX lesson_words ON lessons USING gin (words)",
            """CREATE FUNCTION clock() RETURNS DOUBLE PRECISION LANGUAGE sql
                AS 'SELECT date_part(''epoch'', clock_timestamp())'""",
            """CREATE FUNCTION mentions(whole TEXT, part TEXT) RETURNS BOOLEAN LANGUAGE sql STABLE
                AS 'SELECT strpos(lower(whole), lower(part)) > 0'""",
        ),
    },
    {
        "both": (
            """CREATE TABLE checkpoints (
                run BIGINT PRIMARY KEY REFERENCES runs (number) ON DELETE CASCADE,
                position INTEGER NOT NULL,
                state TEXT NOT NULL
            )""",
        ),
    },
    {
        "both": (
            """CREATE TABLE guidance (
                number $serial,
                run BIGINT NOT NULL REFERENCES runs (number) ON DELETE CASCADE,
                id TEXT NOT NULL UNIQUE,
                text TEXT NOT NULL
            )""",
            "CREATE INDEX guidance_of_run ON guidance (run)",
        ),
    },
    {
        "both": (
            "ALTER TABLE tasks ADD request TEXT",
            "CREATE INDEX tasks_of_request ON tasks (request)",
        ),
    },
    {"both": ("ALTER TABLE lessons ADD tools TEXT NOT NULL DEFAULT 'null'",)},  # as JSON
)


def after(version: int, dialect: Dialect) -> list[str]:
    """The statements that bring a store from that version to the newest."""
    words = _SPELLING[dialect] | {"random": secrets.token_hex(6)}
    return [
        Template(statement).substitute(words)
        for step in MIGRATIONS[version:]
        for statement in (*step["both"], *step.get(dialect, ()))
    ]
