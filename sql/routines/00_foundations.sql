-- A function that enforces a rule sets its search_path, so that no temporary table can stand in for a real one.

-- Every rule refuses through here, so that the application can show its code and its message.
CREATE OR REPLACE FUNCTION refuse(code text, message text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = 'TU000', CONSTRAINT = code, MESSAGE = message;
END $$;

CREATE OR REPLACE FUNCTION refuse_change() RETURNS trigger
LANGUAGE plpgsql SET search_path = public, pg_temp AS $$
BEGIN
    PERFORM refuse('append_only', format('%s is append-only: %s is refused.', TG_TABLE_NAME, TG_OP));
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_log
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
