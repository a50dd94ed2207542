-- A file that todos were imported from, with what it says of them all.
CREATE TABLE plans (
    id INTEGER PRIMARY KEY,
    goal_id TEXT NOT NULL REFERENCES goals,
    path TEXT, -- from the project's root if it lies there, and NULL for a pipe
    title TEXT NOT NULL,
    introduction TEXT NOT NULL
);
-- NULL also for a todo that format 1 imported, until its file is imported again.
ALTER TABLE todos ADD COLUMN plan INTEGER REFERENCES plans;

ALTER TABLE imports ADD COLUMN parent INTEGER REFERENCES todos;
ALTER TABLE imports ADD COLUMN is_optional INT_FLAG NOT NULL DEFAULT 0;
