-- What a host's hooks last saw of an agent's conversation. Losing a row only ends a loop early.
CREATE TABLE conversations (
    agent TEXT PRIMARY KEY,
    seen_turn INTEGER, -- the agent's latest turn at that time
    seen_settled INT_FLAG NOT NULL DEFAULT 0,
    invited_after INTEGER -- the user asked for the loop; any later event shows that it was taken up
) WITHOUT ROWID;
