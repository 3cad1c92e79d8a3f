-- What a payment leaves behind if it came through the API.
CREATE TABLE seed.taken AS SELECT * FROM seed.sale WHERE by_api;

INSERT INTO checkout (payment_id, captures_at_once, payment_method, metadata, decline_code)
SELECT id, true, 'pm_' || right(noise, 24), '{}', CASE fate WHEN 'failed' THEN 'card_declined' END FROM seed.taken;

INSERT INTO timeline (at, payment_id, kind, actor, text)
SELECT at, id, kind, 'api:shop', text FROM seed.taken,
LATERAL (VALUES ('request', 'Payment requested'), ('change', 'The gateway answered: ' || fate)) step (kind, text);

INSERT INTO gateway_call (at, latency_ms, http_status, payment_id, operation, outcome, request_ref)
SELECT at, 200 + n % 400, 200, id, operation, 'answered', 'req_' || left(noise, 14)
FROM seed.taken, unnest('{create_intent,confirm_intent}'::text[]) operation;

INSERT INTO webhook (received_at, event_ref, type, payment_id, applied)
SELECT at, seed.id('evt_', at, reverse(noise)), 'payment_intent.succeeded', id, false FROM seed.taken WHERE is_captured;

INSERT INTO event (position, created_at, id, type, payment_id, data)
SELECT row_number() OVER (), at, seed.id('evt_', at, noise),
       CASE WHEN is_captured THEN 'payment.captured' ELSE 'payment.failed' END, id,
       jsonb_build_object('id', id, 'order_id', order_id, 'amount_minor', minor, 'currency', currency)
FROM seed.taken, seed.shape WHERE fate <> 'unknown' AND at > now - interval '30 days';
UPDATE event_feed SET last_position = (SELECT count(*) FROM event);

INSERT INTO endpoint (url, secret, created_at, relayed_through, free_at, last_delivered_at)
SELECT 'http://127.0.0.1:9/events', 'whsec_unused', opened, last_position, now, now FROM seed.shape, event_feed;

INSERT INTO delivery (endpoint_id, event_id, attempts, queued_at, next_attempt_at, dead_at, last_error)
SELECT 1, id, 3, created_at, CASE WHEN position % 1000 <> 1 THEN now END, CASE WHEN position % 1000 = 1 THEN now END,
       'HTTP 500'
FROM event, seed.shape WHERE position % 100 = 1;
