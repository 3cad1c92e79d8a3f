-- Identifiers compare byte by byte: faster, and the same under every locale.
CREATE DOMAIN identifier AS text COLLATE "C";

-- Which text of sql/routines this database holds.
CREATE TABLE routines_version (digest text NOT NULL);
INSERT INTO routines_version VALUES ('');

-- What people set on a page. A name with no row has the default that app/preferences.py gives it.
CREATE TABLE preference (
    name  identifier PRIMARY KEY,
    value jsonb NOT NULL
);

CREATE TABLE audit_log (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at      timestamptz NOT NULL,
    actor   text NOT NULL,
    action  identifier NOT NULL,
    subject identifier NOT NULL,
    reason  text,
    detail  jsonb NOT NULL
);
CREATE INDEX audit_log_by_time ON audit_log (at, id);
CREATE INDEX audit_log_by_actor ON audit_log (actor, at, id);
CREATE INDEX audit_log_by_action ON audit_log (action, at, id);
CREATE INDEX audit_log_by_subject ON audit_log (subject, at, id);
