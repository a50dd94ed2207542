-- The hooks' bookmark in an agent's turns. It is no part of a goal's state, and no claim, gate or
-- budget depends on it, so writing it logs no event.
CREATE TABLE conversations (
    agent TEXT PRIMARY KEY,
    seen_turn INTEGER, -- the agent's latest turn at the last prompt or stop
    seen_settled INT_FLAG NOT NULL DEFAULT 0,
    invited_from INTEGER, -- the user asked for the loop, which begins once this todo exists
    speaker TEXT -- of the conversations that share this agent's name, the one that is in the loop
) WITHOUT ROWID;
