-- The review of a whole plan, and the todos that it made of the gaps that it found.
CREATE TABLE review_todos (
    todo INTEGER PRIMARY KEY REFERENCES todos,
    run INTEGER NOT NULL REFERENCES runs,
    is_review INT_FLAG NOT NULL
);
