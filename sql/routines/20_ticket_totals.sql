-- Keeping `ticket_total` equal to the tickets.

-- What one ticket adds to the totals or, with a sign of -1, takes from them.
CREATE OR REPLACE FUNCTION ticket_share(t ticket, zone text, sign bigint) RETURNS SETOF ticket_total
LANGUAGE sql IMMUTABLE AS $$
    SELECT (t.opened_at AT TIME ZONE zone)::date, t.kind, t.currency, t.gateway, t.import_id, t.owner, t.held_in,
           sign, 0::bigint, sign, sign * abs(t.amount_minor::numeric), sign * t.held_minor::numeric, false
    WHERE t.closed_at IS NULL
    UNION ALL
    SELECT (at AT TIME ZONE zone)::date, t.kind, t.currency, t.gateway, NULL, NULL, NULL,
           sign * opened, sign * closed, 0, 0, 0, false
    FROM (VALUES (t.opened_at, 1, 0), (t.closed_at, 0, 1)) AS step (at, opened, closed) WHERE t.closed_at IS NOT NULL
$$;

-- What the totals should come to, a ticket at a time.
DROP VIEW IF EXISTS counted_ticket;
CREATE VIEW counted_ticket AS
SELECT t.order_id, share.* FROM books, ticket t, ticket_share(t, coalesce(timezone, 'UTC'), 1) share;

CREATE OR REPLACE FUNCTION count_tickets() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    INSERT INTO ticket_total
    SELECT s.day, s.kind, s.currency, s.gateway, s.import_id, s.owner, s.held_in,
           sum(s.opened), sum(s.closed), sum(s.open), sum(s.open_minor), sum(s.held_minor), false
    FROM books, changed t, ticket_share(t, coalesce(timezone, 'UTC'), TG_ARGV[0]::bigint) s
    GROUP BY 1, 2, 3, 4, 5, 6, 7;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER count_inserted AFTER INSERT ON ticket REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_tickets('1');
CREATE OR REPLACE TRIGGER count_updated AFTER UPDATE ON ticket REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_tickets('1');
CREATE OR REPLACE TRIGGER uncount_updated AFTER UPDATE ON ticket REFERENCING OLD TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_tickets('-1');
CREATE OR REPLACE TRIGGER uncount_deleted AFTER DELETE ON ticket REFERENCING OLD TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_tickets('-1');

-- Rows that commit later are simply there for the next fold.
CREATE OR REPLACE FUNCTION fold_ticket_totals() RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT pg_advisory_xact_lock(hashtextextended('fold_ticket_totals', 0));
    WITH folded AS (
        DELETE FROM ticket_total WHERE day = ANY(ARRAY(SELECT DISTINCT day FROM ticket_total WHERE NOT is_folded))
        RETURNING *
    )
    INSERT INTO ticket_total
    SELECT day, kind, currency, gateway, import_id, owner, held_in,
           sum(opened), sum(closed), sum(open), sum(open_minor), sum(held_minor), true
    FROM folded GROUP BY 1, 2, 3, 4, 5, 6, 7 HAVING (sum(opened), sum(closed)) <> (0, 0);
$$;

-- Throws the cache away and counts the tickets again, while changes to them wait.
CREATE OR REPLACE FUNCTION rebuild_ticket_totals() RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = public, pg_temp AS $$
    LOCK TABLE ticket_total IN EXCLUSIVE MODE;
    DELETE FROM ticket_total;
    INSERT INTO ticket_total
    SELECT day, kind, currency, gateway, import_id, owner, held_in,
           sum(opened), sum(closed), sum(open), sum(open_minor), sum(held_minor), true
    FROM counted_ticket GROUP BY 1, 2, 3, 4, 5, 6, 7;
$$;

CREATE OR REPLACE FUNCTION recount_tickets() RETURNS trigger
LANGUAGE plpgsql SET search_path = public, pg_temp AS $$
BEGIN
    PERFORM rebuild_ticket_totals();
    RETURN NULL;
END $$;

-- The totals' days are the books' days.
CREATE OR REPLACE TRIGGER recount_tickets AFTER UPDATE ON books FOR EACH ROW
    WHEN (OLD.timezone IS DISTINCT FROM NEW.timezone) EXECUTE FUNCTION recount_tickets();
