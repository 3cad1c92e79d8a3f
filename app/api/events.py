"""The event feed."""

from apiflask import APIBlueprint

from app import events
from app.api.caller import require_key, runtime
from app.api.fields import FeedQuery
from app.api.objects import EventList
from app.api.openapi import answers

blueprint = APIBlueprint("events", __name__, url_prefix="/v1", tag="Events")
blueprint.before_request(require_key)


@blueprint.get("/events")
@blueprint.input(FeedQuery, location="query", arg_name="query")
@blueprint.doc(responses=answers(EventList, {200: "The next events.", 422: "`after` is not in the feed."}))
def list_events(query: FeedQuery) -> dict[str, object]:
    """Follow the events

    Oldest first. Pass the last id that you have handled as `after`, and you will never miss one.
    """
    found = events.read_feed(runtime().db, after=query.after or None, limit=query.limit + 1)
    return {"data": [event.as_json() for event in found[: query.limit]], "has_more": len(found) > query.limit}
