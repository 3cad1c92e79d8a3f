-- The role that Trueup needs in order to run. It owns nothing, so it cannot switch a trigger off, and it cannot
-- change a table that has the trigger `append_only`.
DO $$
DECLARE
    guarded regclass;
BEGIN
    IF to_regrole('trueup_app') IS NULL THEN
        BEGIN
            CREATE ROLE trueup_app NOLOGIN;
        EXCEPTION
            WHEN duplicate_object OR unique_violation THEN
                NULL;  -- Another database of this cluster has just created it.
            WHEN insufficient_privilege THEN
                RETURN;  -- A login that cannot create roles runs Trueup as itself, and the triggers still hold.
        END;
    END IF;

    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO trueup_app;
    GRANT USAGE, SELECT ON ALL SEQUENCES IN SCHEMA public TO trueup_app;
    FOR guarded IN SELECT tgrelid FROM pg_trigger WHERE tgname = 'append_only' LOOP
        EXECUTE format('REVOKE UPDATE, DELETE ON %s FROM trueup_app', guarded);
    END LOOP;
    REVOKE INSERT, UPDATE, DELETE
        ON alembic_version, routines_version, unchecked_journal, balance_delta, daily_total, ticket_total
        FROM trueup_app;
END $$;
