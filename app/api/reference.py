"""The reference page, drawn on the server from the OpenAPI document so that the two cannot differ."""

import json
import re
from dataclasses import dataclass
from typing import Any, cast

from apiflask import APIBlueprint, APIFlask
from flask import current_app, render_template, request
from markupsafe import Markup, escape

from app.api.openapi import Json

blueprint = APIBlueprint("reference", __name__, enable_openapi=False)

IS_DEMO = "trueup.is_demo"
"""The demo sets this key in the WSGI environment of each request."""

_POLICY = "default-src 'none'; style-src 'self'; font-src 'self'; img-src 'self'; frame-ancestors 'none'"
_LIMITS = {
    "maxLength": "up to {:,} characters",
    "maxProperties": "up to {:,} entries",
    "exclusiveMinimum": "above {:,.0f}",
    "minimum": "from {:,.0f}",
    "maximum": "up to {:,.0f}",
}


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    kind: str
    required: bool
    description: str
    limits: str
    choices: list[str]


@dataclass(frozen=True, slots=True)
class Reference:
    spec: Json

    def operations(self, tag: str) -> list[Json]:
        found = [
            {"path": path, "method": method.upper(), **operation}
            for path, operations in self.spec["paths"].items()
            for method, operation in operations.items()
            if tag in operation["tags"]
        ]
        return sorted(found, key=lambda operation: operation["method"] != "POST")

    def inputs(self, operation: Json) -> list[Field]:
        parameters = [
            self._field(each["name"], each | each["schema"], required=each.get("required", False))
            for each in operation["parameters"]
            if each["in"] != "path"
        ]
        return parameters + self.fields(self._body(operation))

    def fields(self, schema: Json, *, answer: bool = False) -> list[Field]:
        return [
            self._field(name, described, required=not answer and name in schema.get("required", ()))
            for name, described in schema.get("properties", {}).items()
        ]

    def curl(self, operation: Json) -> str:
        query = "&".join(
            f"{each['name']}={self._example(each['schema'])}"
            for each in operation["parameters"]
            if each["in"] == "query" and each["required"]
        )
        path = re.sub(r"\{(\w+)\}", lambda name: f"${name[1].upper()}", operation["path"])
        lines = [f'curl "{request.host_url}{path[1:]}{query and "?"}{query}"']
        if "security" in operation:
            lines.append('-H "Authorization: Bearer $API_KEY"')
        if body := self._body(operation):
            sent = {
                name: each["examples"][0] for name, each in body["properties"].items() if "examples" in each
            }
            lines += ['-H "Idempotency-Key: $(uuidgen)"', f"--json '{json.dumps(sent, indent=2)}'"]
        return " \\\n".join(lines).replace("\n", "\n  ")

    def example(self, schema: Json) -> str:
        return json.dumps(self._example(schema), indent=2)

    def _body(self, operation: Json) -> Json:
        body = operation.get("requestBody")
        return self._resolve(body["content"]["application/json"]["schema"]) if body else {}

    def _resolve(self, schema: Json) -> Json:
        """Follows a reference, and takes the first of several alternatives."""
        if "anyOf" in schema:
            return self._resolve(schema["anyOf"][0]) | {k: v for k, v in schema.items() if k != "anyOf"}
        if "$ref" in schema:
            return dict(self.spec["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
        return schema

    def _field(self, name: str, schema: Json, *, required: bool) -> Field:
        nullable = {"type": "null"} in schema.get("anyOf", ())
        schema = self._resolve(schema)
        kind = f"{schema['type']} or null" if nullable else schema["type"]
        limits = [wording.format(schema[limit]) for limit, wording in _LIMITS.items() if limit in schema]
        if schema.get("default"):
            limits.append(f"default {json.dumps(schema['default'])}")
        description = schema.get("description", "")
        return Field(name, kind, required, description, ", ".join(limits), schema.get("enum", []))

    def _example(self, schema: Json) -> Any:
        schema = self._resolve(schema)
        if "examples" in schema:
            return schema["examples"][0]
        return {name: self._example(each) for name, each in schema["properties"].items()}


@blueprint.app_template_filter()
def prose(text: str) -> Markup:
    """The document's descriptions are Markdown, of which they use only `code`."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


@blueprint.get("/docs")
def page() -> tuple[str, dict[str, str]]:
    spec = cast(Json, cast(APIFlask, current_app).spec)
    html = render_template(
        "api/reference.html", spec=spec, reference=Reference(spec), is_demo=IS_DEMO in request.environ
    )
    return html, {"Content-Security-Policy": _POLICY}
