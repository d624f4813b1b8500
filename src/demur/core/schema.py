"""JSON schemas for replies, in the small subset that services with structured output take."""

from typing import Any

Schema = dict[str, Any]


def record(**fields: Schema) -> Schema:
    """A model writes the fields in this order."""
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


def text(description: str) -> Schema:
    return {"type": "string", "description": description}


def one_of(*choices: str) -> Schema:
    return {"type": "string", "enum": list(choices)}


def list_of(item: Schema, most: int) -> Schema:
    """Without a limit, a small model repeats items until it runs out of tokens."""
    return {"type": "array", "items": item, "maxItems": most}


def whole_number(least: int, most: int) -> Schema:
    return {"type": "integer", "minimum": least, "maximum": most}


def without_limits(schema: Schema) -> Schema:
    kept = {
        key: one for key, one in schema.items() if key not in ("maxItems", "minimum", "maximum")
    }
    if "items" in kept:
        kept["items"] = without_limits(kept["items"])
    if "properties" in kept:
        kept["properties"] = {name: without_limits(one) for name, one in kept["properties"].items()}
    return kept
