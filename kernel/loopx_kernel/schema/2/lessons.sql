CREATE TABLE lessons (
    id INTEGER PRIMARY KEY,
    goal_id TEXT NOT NULL REFERENCES goals,
    todo INTEGER REFERENCES todos,
    author TEXT NOT NULL,
    at REAL NOT NULL,
    is_owners INT_FLAG NOT NULL DEFAULT 0, -- the owner wrote it, or has edited it
    dropped_at REAL,
    text TEXT NOT NULL
);
CREATE INDEX lessons_in_order ON lessons (goal_id, is_owners, id) WHERE dropped_at IS NULL;
CREATE INDEX lessons_by_text ON lessons (goal_id, text);
