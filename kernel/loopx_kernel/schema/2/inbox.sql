-- What an agent has blocked waits for the owner, however long the Waiting column is.
CREATE INDEX todos_blocked_by_agents ON todos (goal_id)
    WHERE status = 'blocked' AND stopped_by NOT IN ('owner', 'kernel');
