-- A request is decided once, as it was made, and never approved by whoever made it.
CREATE OR REPLACE FUNCTION check_approval() RETURNS trigger
LANGUAGE plpgsql SET search_path = public, pg_temp AS $$
DECLARE
    by_requester boolean := lower(NEW.decided_by) = lower(NEW.requested_by);
BEGIN
    IF TG_OP = 'UPDATE' AND OLD.status <> 'waiting' THEN
        PERFORM refuse('already_decided', format('Request %s has been %s already.', OLD.id, OLD.status));
    ELSIF TG_OP = 'UPDATE' AND (NEW.kind, NEW.payload, NEW.requested_by, NEW.requested_at)
                            <> (OLD.kind, OLD.payload, OLD.requested_by, OLD.requested_at) THEN
        PERFORM refuse('request_changed', 'A request cannot be edited. Withdraw it and make another.');
    ELSIF NEW.status = 'approved' AND by_requester THEN
        PERFORM refuse('self_approval', 'Nobody can approve their own request. Ask another finance user.');
    ELSIF NEW.status IN ('withdrawn', 'performed') AND NOT by_requester THEN
        PERFORM refuse('not_the_requester', format('This request belongs to %s.', NEW.requested_by));
    END IF;
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER check_approval BEFORE INSERT OR UPDATE ON approval
    FOR EACH ROW EXECUTE FUNCTION check_approval();
CREATE OR REPLACE TRIGGER keep_approvals BEFORE DELETE OR TRUNCATE ON approval
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
