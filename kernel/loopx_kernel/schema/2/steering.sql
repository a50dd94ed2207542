-- Whether the owner has steered it, so that a tick on any other todo looks no further.
ALTER TABLE todos ADD COLUMN steered INT_FLAG NOT NULL DEFAULT 0;
CREATE INDEX todos_steered ON todos (holder) WHERE steered AND holder IS NOT NULL;

-- The owner's notes that must reach whoever works on their todo. The words are evidence.
CREATE TABLE notes (
    id INTEGER PRIMARY KEY REFERENCES evidence,
    interrupts INT_FLAG NOT NULL DEFAULT 0,
    delivered_to TEXT,
    delivered_at REAL
);
