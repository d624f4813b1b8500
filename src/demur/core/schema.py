"""JSON schemas for replies, in the subset that every service with structured output takes."""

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


def list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}
