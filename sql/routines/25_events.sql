-- Since when each endpoint's oldest undelivered event has waited; NULL if it has none. Three index look-ups each.
CREATE OR REPLACE VIEW endpoint_wait AS
SELECT id, least(
    (SELECT min(queued_at) FROM delivery WHERE endpoint_id = endpoint.id AND dead_at IS NULL),
    (SELECT created_at FROM event WHERE position = relayed_through + 1),
    (SELECT created_at FROM event WHERE position IS NULL ORDER BY serial LIMIT 1)
) AS waiting_since
FROM endpoint;
