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
    ),
)
