-- The stage "done" holds every closed card. This says how each came to be there.
ALTER TABLE todos ADD COLUMN ending TEXT AS (CASE
    WHEN closed_at IS NULL THEN NULL
    WHEN kind = 'gate' THEN 'answered'
    WHEN superseded_by IS NOT NULL THEN 'superseded'
    ELSE status END);

CREATE TABLE ending_counts ( -- derived
    goal_id TEXT NOT NULL,
    ending TEXT NOT NULL,
    todos INTEGER NOT NULL,
    PRIMARY KEY (goal_id, ending)
) WITHOUT ROWID;
INSERT INTO ending_counts
    SELECT goal_id, ending, count(*) FROM todos WHERE ending IS NOT NULL GROUP BY 1, 2;

CREATE TRIGGER count_new_ending AFTER INSERT ON todos WHEN new.ending IS NOT NULL BEGIN
    INSERT INTO ending_counts VALUES (new.goal_id, new.ending, 1)
        ON CONFLICT (goal_id, ending) DO UPDATE SET todos = todos + 1;
END;

CREATE TRIGGER count_changed_ending AFTER UPDATE OF status, closed_at, kind, superseded_by ON todos
WHEN new.ending IS NOT old.ending BEGIN
    UPDATE ending_counts SET todos = todos - 1 WHERE goal_id = old.goal_id AND ending = old.ending;
    INSERT INTO ending_counts SELECT new.goal_id, new.ending, 1 WHERE new.ending IS NOT NULL
        ON CONFLICT (goal_id, ending) DO UPDATE SET todos = todos + 1;
END;

-- Whether an agent's totals are whole, however many turns it has taken.
CREATE INDEX unmetered_turns_by_agent ON turns (agent, goal_id, has_cost, has_tokens)
    WHERE NOT (has_cost AND has_tokens);
