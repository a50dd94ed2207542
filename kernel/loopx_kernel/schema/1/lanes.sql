-- A lane that has been started, a preset, or one round of a preset. Its todos point here through
-- todos.step, as "id/name".
CREATE TABLE lanes (
    id INTEGER PRIMARY KEY,
    goal_id TEXT NOT NULL REFERENCES goals,
    name TEXT NOT NULL,
    origin TEXT NOT NULL,
    round_of INTEGER,
    schedule INTEGER, -- the monitor that repeats a preset
    has_commands INT_FLAG NOT NULL, -- which only the owner can have allowed
    digest TEXT, -- of what a round read
    inputs TEXT_JSON NOT NULL,
    steps TEXT_JSON NOT NULL,
    source TEXT NOT NULL,
    facts TEXT_JSON NOT NULL
);
CREATE INDEX lanes_by_round ON lanes (round_of, goal_id, name);
