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


def without_limits(record: Schema) -> Schema:
    fields = {
        name: {key: value for key, value in field.items() if key != "maxItems"}
        for name, field in record["properties"].items()
    }
    return record | {"properties": fields}
