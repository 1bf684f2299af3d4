"""The store's schema, as numbered steps.

A released step is never edited: what users have stored must open in every later release.
"""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE runs (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            id TEXT NOT NULL UNIQUE,
            strategy TEXT NOT NULL,
            title TEXT NOT NULL,
            caller TEXT NOT NULL,
            tag TEXT,
            status TEXT NOT NULL,
            created REAL NOT NULL,
            updated REAL NOT NULL,
            settings TEXT NOT NULL,
            outcome TEXT,
            owner TEXT,
            fence INTEGER NOT NULL,
            lease_until REAL NOT NULL,
            cancel_requested INTEGER NOT NULL DEFAULT 0
        )""",
        "CREATE INDEX runs_of_caller ON runs (caller, number)",
        "CREATE INDEX runs_with_tag ON runs (tag) WHERE tag IS NOT NULL",
        "CREATE INDEX runs_under_way ON runs (status) WHERE status = 'running'",
        """CREATE TABLE entries (
            run INTEGER NOT NULL REFERENCES runs (number) ON DELETE CASCADE,
            position INTEGER NOT NULL,
            kind TEXT NOT NULL,
            key TEXT,
            at REAL NOT NULL,
            elapsed REAL NOT NULL,
            data TEXT NOT NULL,
            PRIMARY KEY (run, position)
        ) WITHOUT ROWID""",
        """CREATE TABLE blobs (
            run INTEGER NOT NULL REFERENCES runs (number) ON DELETE CASCADE,
            digest TEXT NOT NULL,
            text TEXT NOT NULL,
            PRIMARY KEY (run, digest)
        )""",
        """CREATE TABLE lessons (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            agent TEXT NOT NULL,
            caller TEXT NOT NULL,
            goal TEXT NOT NULL,
            text TEXT NOT NULL,
            run TEXT NOT NULL,
            created REAL NOT NULL,
            expires REAL NOT NULL
        )""",
        "CREATE INDEX lessons_of_agent ON lessons (agent, caller)",
        """CREATE VIRTUAL TABLE lesson_words USING fts5 (
            goal, text, content = lessons, content_rowid = number, tokenize = 'porter unicode61'
        )""",
        """CREATE TRIGGER lesson_added AFTER INSERT ON lessons BEGIN
            INSERT INTO lesson_words (rowid, goal, text) VALUES (new.number, new.goal, new.text);
        END""",
        """CREATE TRIGGER lesson_removed AFTER DELETE ON lessons BEGIN
            INSERT INTO lesson_words (lesson_words, rowid, goal, text)
            VALUES ('delete', old.number, old.goal, old.text);
        END""",
    ),
)
