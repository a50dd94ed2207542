-- The text of each page that a lane has saved. The lane's facts hold its address and this hash.
CREATE TABLE sources (
    sha256 TEXT NOT NULL PRIMARY KEY,
    output TEXT NOT NULL -- someone else's words, so never published
);
