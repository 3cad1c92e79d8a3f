-- What PostgreSQL refuses to let anyone do to the books.
--
-- The checks run once per statement, over all its rows, so two million journals cost no call per row. They run
-- as their owner, so that a caller needs no right to the tables behind them. Their plans are cached, and must
-- suit a table of any size: hence `enable_seqscan = off`.

CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON journal
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON entry
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON account
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- The books' row, which then stays as it is until this transaction ends. Postings share the lock, and a change
-- to the row takes it alone, so no posting can race a close.
CREATE OR REPLACE FUNCTION hold_books() RETURNS books
LANGUAGE plpgsql AS $$
DECLARE
    held books;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtextextended('books', 0));
    IF current_setting('transaction_isolation') = 'read committed' THEN
        SELECT * INTO STRICT held FROM books;
    ELSE
        -- An older snapshot would miss a close. Locking the row fails if it has changed since.
        SELECT * INTO STRICT held FROM books FOR SHARE;
    END IF;
    RETURN held;
END $$;

CREATE OR REPLACE FUNCTION check_books() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('books', 0));
    IF coalesce(NEW.timezone, 'UTC') <> coalesce(OLD.timezone, 'UTC') AND EXISTS (SELECT FROM journal) THEN
        PERFORM refuse('timezone_fixed', format(
            'The books count days in %s, which cannot change once a journal exists.', coalesce(OLD.timezone, 'UTC')));
    END IF;
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER check_books BEFORE UPDATE ON books FOR EACH ROW EXECUTE FUNCTION check_books();
CREATE OR REPLACE TRIGGER keep_books BEFORE DELETE OR TRUNCATE ON books
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

CREATE OR REPLACE FUNCTION check_journals() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp SET enable_seqscan = off AS $$
DECLARE
    closed_through date := (hold_books()).closed_through;
BEGIN
    INSERT INTO unchecked_journal
    SELECT j.id FROM added j
    WHERE CASE
        WHEN j.business_day <= closed_through THEN refuse('period_closed', format(
            'The books are closed through %s, so nothing can be posted on %s.', closed_through, j.business_day)) IS NULL
        WHEN (j.recorded_in, j.recorded_at) <> (pg_current_xact_id(), now()) THEN refuse('recording_forged',
            'PostgreSQL alone says when, and in which transaction, a journal was recorded.') IS NULL
        WHEN j.generation > 1 AND NOT EXISTS (
            SELECT FROM journal earlier JOIN journal reversal ON reversal.reverses_id = earlier.id
            WHERE earlier.key = j.key AND earlier.generation = j.generation - 1
        ) THEN refuse('already_posted', format('%s is posted already, and has not been reversed.', j.key)) IS NULL
        ELSE j.reverses_id IS NOT NULL OR (SELECT true FROM entry e WHERE e.journal_id = j.id LIMIT 1) IS NULL
    END;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER check_journals AFTER INSERT ON journal REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION check_journals();

-- Entries that balance among themselves cannot unbalance their journal, so only the others wait for commit.
CREATE OR REPLACE FUNCTION check_entries() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp SET enable_seqscan = off AS $$
BEGIN
    WITH deltas AS (
        INSERT INTO balance_delta
        SELECT account_id, business_day,
               coalesce(sum(amount_minor) FILTER (WHERE direction = 'D'), 0),
               coalesce(sum(amount_minor) FILTER (WHERE direction = 'C'), 0)
        FROM added GROUP BY account_id, business_day
    )
    INSERT INTO unchecked_journal
    SELECT part.journal_id
    FROM (
        SELECT journal_id, business_day, sum(CASE direction WHEN 'D' THEN amount_minor ELSE -amount_minor END) AS net
        FROM added GROUP BY journal_id, business_day, currency
    ) part
    LEFT JOIN LATERAL (SELECT * FROM journal WHERE id = part.journal_id LIMIT 1) j ON true
    WHERE CASE
        WHEN (j.recorded_in, j.recorded_at) IS DISTINCT FROM (pg_current_xact_id(), now())
            THEN refuse('journal_committed', format(
                'Journal %s was not created by this transaction, so it takes no entries.', part.journal_id)) IS NULL
        WHEN j.business_day <> part.business_day
            THEN refuse('entry_day_differs', 'An entry has the business day of its journal.') IS NULL
        ELSE part.net <> 0 OR j.reverses_id IS NOT NULL
    END;

    -- Only an account that finance added can be retired. Sharing its row keeps that from racing this posting.
    IF EXISTS (SELECT FROM chart_account WHERE NOT built_in) THEN
        PERFORM CASE WHEN c.retired_at IS NOT NULL THEN
            refuse('account_retired', format('The account %s is retired, so it takes no entries.', c.code)) IS NULL END
        FROM (
            SELECT c.code, c.retired_at FROM chart_account c JOIN account a USING (code)
            WHERE NOT c.built_in AND a.id IN (SELECT account_id FROM added) FOR SHARE OF c
        ) c;
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER check_entries AFTER INSERT ON entry REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION check_entries();

CREATE OR REPLACE FUNCTION check_journal_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp SET enable_seqscan = off AS $$
DECLARE
    reversed_id bigint := (SELECT reverses_id FROM journal WHERE id = NEW.journal_id);
BEGIN
    IF (SELECT count(*) FROM entry WHERE journal_id = NEW.journal_id) < 2 THEN
        PERFORM refuse('journal_incomplete', 'A journal needs at least two entries.');
    END IF;

    PERFORM refuse('journal_unbalanced', format('The debits and credits in %s differ.', currency))
    FROM entry WHERE journal_id = NEW.journal_id
    GROUP BY currency HAVING sum(CASE direction WHEN 'D' THEN amount_minor ELSE -amount_minor END) <> 0;

    IF reversed_id IS NOT NULL THEN
        IF (SELECT reverses_id FROM journal WHERE id = reversed_id) IS NOT NULL THEN
            PERFORM refuse('reversal_is_final', format('Journal %s is a reversal, and cannot be reversed.', reversed_id));
        END IF;

        PERFORM refuse('reversal_differs', format('A reversal must undo journal %s exactly.', reversed_id))
        FROM entry WHERE journal_id IN (NEW.journal_id, reversed_id)
        GROUP BY account_id HAVING sum(CASE direction WHEN 'D' THEN amount_minor ELSE -amount_minor END) <> 0;
    END IF;

    DELETE FROM unchecked_journal WHERE journal_id = NEW.journal_id;
    RETURN NULL;
END $$;

DROP TRIGGER IF EXISTS check_journal_at_commit ON unchecked_journal;
CREATE CONSTRAINT TRIGGER check_journal_at_commit AFTER INSERT ON unchecked_journal
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION check_journal_at_commit();
