-- A todo that others name as their parent groups them.
ALTER TABLE todos ADD COLUMN parent INTEGER REFERENCES todos;
-- Its parent can be done without it.
ALTER TABLE todos ADD COLUMN is_optional INT_FLAG NOT NULL DEFAULT 0;
ALTER TABLE todos ADD COLUMN children INTEGER NOT NULL DEFAULT 0 /* derived */;
ALTER TABLE todos ADD COLUMN closed_children INTEGER NOT NULL DEFAULT 0 /* derived */;
-- How many of its ancestors are stopped. "unmet" counts each of them, and one more for having
-- children, so that the stage is "waiting" in both cases.
ALTER TABLE todos ADD COLUMN stops_above INTEGER NOT NULL DEFAULT 0 /* derived */;
-- Blocked, deferred, gated or after another todo, on its own account.
ALTER TABLE todos ADD COLUMN is_stopped INTEGER AS (closed_at IS NULL
    AND (status <> 'open' OR open_gates OR unmet > stops_above + (children > 0)));
CREATE INDEX todos_by_parent ON todos (parent, status, is_optional) WHERE parent IS NOT NULL;

-- SQLite has no procedures. Inserting into one of these two views runs its trigger instead.
CREATE VIEW pass_down (top, stops) AS VALUES (NULL, NULL);
CREATE TRIGGER passing_down INSTEAD OF INSERT ON pass_down
WHEN new.stops AND EXISTS (SELECT 1 FROM todos WHERE parent = new.top) BEGIN
    UPDATE todos SET stops_above = stops_above + new.stops, unmet = unmet + new.stops
    WHERE number IN (WITH RECURSIVE below(n) AS (SELECT number FROM todos WHERE parent = new.top
        UNION SELECT number FROM todos JOIN below ON parent = n) SELECT n FROM below);
END;

CREATE VIEW count_child (child, parent, is_closed, sign) AS VALUES (NULL, NULL, NULL, NULL);
CREATE TRIGGER counting_child INSTEAD OF INSERT ON count_child WHEN new.parent IS NOT NULL BEGIN
    UPDATE todos SET children = children + new.sign,
        closed_children = closed_children + new.sign * new.is_closed,
        unmet = unmet + (children + new.sign > 0) - (children > 0) WHERE number = new.parent;
    UPDATE todos SET (stops_above, unmet) = (
            SELECT todos.stops_above + new.sign * (p.stops_above + p.is_stopped),
                todos.unmet + new.sign * (p.stops_above + p.is_stopped)
            FROM todos p WHERE p.number = new.parent)
        WHERE number = new.child
        AND (SELECT stops_above + is_stopped FROM todos WHERE number = new.parent);
    INSERT INTO pass_down SELECT new.child, new.sign * (stops_above + is_stopped)
        FROM todos WHERE number = new.parent;
END;

CREATE TRIGGER count_new_child AFTER INSERT ON todos WHEN new.parent IS NOT NULL BEGIN
    INSERT INTO count_child VALUES (new.number, new.parent, new.closed_at IS NOT NULL, 1);
END;

-- An export lists todos by number, so a parent may come after its children.
CREATE TRIGGER count_earlier_children AFTER INSERT ON todos
WHEN EXISTS (SELECT 1 FROM todos WHERE parent = new.number) BEGIN
    UPDATE todos SET unmet = unmet + 1, (children, closed_children) =
        (SELECT count(*), count(closed_at) FROM todos WHERE parent = new.number)
        WHERE number = new.number;
    INSERT INTO pass_down VALUES (new.number, new.is_stopped);
END;

CREATE TRIGGER count_moved_child AFTER UPDATE OF parent ON todos
WHEN new.parent IS NOT old.parent BEGIN
    INSERT INTO count_child VALUES (new.number, old.parent, old.closed_at IS NOT NULL, -1),
        (new.number, new.parent, new.closed_at IS NOT NULL, 1);
END;

CREATE TRIGGER count_closed_child AFTER UPDATE OF closed_at ON todos
WHEN new.parent = old.parent AND (new.closed_at IS NULL) <> (old.closed_at IS NULL) BEGIN
    UPDATE todos SET closed_children = closed_children + (old.closed_at IS NULL) * 2 - 1
        WHERE number = new.parent;
END;

CREATE TRIGGER pass_on_stop AFTER UPDATE OF status, closed_at, unmet, open_gates ON todos
WHEN new.children AND new.is_stopped <> old.is_stopped BEGIN
    INSERT INTO pass_down VALUES (new.number, new.is_stopped - old.is_stopped);
END;
