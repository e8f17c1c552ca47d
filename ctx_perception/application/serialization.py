"""Converts replies and objects to JSON-compatible data."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ctx_perception.reply import Reply
from ctx_perception.scene import SceneObject


def serialize_reply(reply: Reply) -> dict[str, Any]:
    """Return `reply` as JSON-compatible data. "peak" is the (x, y) of the response map's maximum, if it is nonzero."""
    response_map = reply.response_map
    return {
        "status": reply.status.value,
        "sentence": reply.sentence,
        "text": reply.text,
        "logic": reply.logic,
        "score": reply.score,
        "matches": list(map(serialize_object, reply.matches)),
        "peak": divmod(int(response_map.argmax()), response_map.shape[1])[::-1] if response_map.any() else None,
        "divergences": reply.divergences,
    }


def serialize_object(scene_object: SceneObject) -> dict[str, Any]:
    """Return the object's fields, except its mask, as JSON-compatible data."""
    return {name: value for name, value in asdict(scene_object).items() if name != "mask"}
