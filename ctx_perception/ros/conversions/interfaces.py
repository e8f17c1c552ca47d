"""Converts the package's data types to and from its messages."""

from __future__ import annotations

import array
from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import Header

import ctx_perception.msg as msg
from ctx_perception.common import boxes
from ctx_perception.common.predictions import Prediction, ScoreAttribution
from ctx_perception.common.support_set import Appearance, Example
from ctx_perception.errors import InputError
from ctx_perception.reply import Reply, Status
from ctx_perception.ros.conversions import images
from ctx_perception.scene import Scene, SceneObject
from ctx_perception.sensors import image_decoding

NO_TRACK_ID = -1
MAX_COORDINATE = 1e6


def to_guess_messages(guesses: list[tuple[str, float]]) -> list[msg.Guess]:
    return [msg.Guess(name=name, probability=probability) for name, probability in guesses]


def from_guess_messages(guesses: list[msg.Guess]) -> list[tuple[str, float]]:
    return [(guess.name, guess.probability) for guess in guesses]


def to_object_message(scene_object: SceneObject) -> msg.SceneObject:
    x, y, z = scene_object.position or (0.0, 0.0, 0.0)
    width, height, thickness = scene_object.size or (0.0, 0.0, 0.0)
    return msg.SceneObject(
        label=scene_object.label or "",
        base_label=scene_object.base_label or "",
        score=scene_object.score,
        box=scene_object.box,
        track_id=NO_TRACK_ID if scene_object.track_id is None else scene_object.track_id,
        taught=scene_object.taught,
        has_position=scene_object.position is not None,
        position=Point(x=x, y=y, z=z),
        size=Vector3(x=width, y=height, z=thickness),
        guesses=to_guess_messages(scene_object.guesses),
        mask=images.to_image_message(None if scene_object.mask is None else scene_object.mask * np.uint8(255), "mono8"),
    )


def from_object_message(message: msg.SceneObject) -> SceneObject:
    if not all(abs(coordinate) < MAX_COORDINATE for coordinate in message.box):
        raise InputError(f"{boxes.as_box(message.box)} is not a valid box")
    return SceneObject(
        box=boxes.as_box(message.box),
        label=message.label or None,
        base_label=message.base_label or None,
        score=message.score,
        track_id=None if message.track_id == NO_TRACK_ID else message.track_id,
        taught=message.taught,
        position=(message.position.x, message.position.y, message.position.z) if message.has_position else None,
        size=(message.size.x, message.size.y, message.size.z) if message.has_position else None,
        guesses=from_guess_messages(message.guesses),
        mask=image_decoding.to_array(message.mask) > 0 if message.mask.width else None,
    )


def to_scene_message(
    scene: Scene, header: Header, silence_s: float = 0.0, encoder: str = "", image_id: int = 0
) -> msg.Scene:
    """Convert a scene, with its pixels. `silence_s` is the time since the camera's last frame."""
    return msg.Scene(
        header=header,
        objects=list(map(to_object_message, scene.objects)),
        candidates=list(map(to_object_message, scene.candidates)),
        revision=scene.revision,
        encoder=encoder,
        complete=scene.complete,
        camera_silence=silence_s,
        classes=sorted(scene.classes),
        image=images.to_image_message(scene.image, "bgr8", header),
        depth=images.to_image_message(scene.depth, "32FC1", header),
        intrinsics=np.zeros(9) if scene.intrinsics is None else scene.intrinsics.ravel(),
        image_id=image_id,
    )


def from_scene_message(message: msg.Scene, stamp: float | None) -> Scene:
    has_depth = bool(message.depth.width)
    return Scene(
        image=image_decoding.to_bgr(message.image),
        objects=list(map(from_object_message, message.objects)),
        candidates=list(map(from_object_message, message.candidates)),
        stamp=stamp,
        revision=message.revision,
        complete=message.complete,
        classes=frozenset(message.classes),
        depth=image_decoding.to_array(message.depth) if has_depth else None,
        intrinsics=np.reshape(message.intrinsics, (3, 3)) if has_depth else None,
    )


def to_reply_message(reply: Reply, header: Header) -> msg.Reply:
    return msg.Reply(
        header=header,
        status=reply.status.value,
        sentence=reply.sentence,
        text=reply.text,
        logic=reply.logic,
        score=reply.score,
        matches=list(map(to_object_message, reply.matches)),
        response_map=images.to_image_message(reply.response_map, "32FC1", header),
        landmarks=list(map(to_object_message, reply.landmarks)),
        camera=reply.camera,
    )


def from_reply_message(message: msg.Reply) -> Reply:
    return Reply(
        Status(message.status),
        message.text,
        message.sentence,
        message.logic,
        message.score,
        list(map(from_object_message, message.matches)),
        image_decoding.to_array(message.response_map),
        landmarks=list(map(from_object_message, message.landmarks)),
        camera=message.camera,
    )


def to_appearance_message(appearance: Appearance) -> msg.Appearance:
    return msg.Appearance(encoder=appearance.encoder, data=array.array("B", appearance.to_bytes()))


def from_appearance_message(message: msg.Appearance) -> Appearance:
    return Appearance.from_bytes(message.encoder, bytes(message.data))


def to_example_message(example: Example) -> msg.Example:
    return msg.Example(
        id=example.id,
        name=example.name,
        positive=example.positive,
        appearance=to_appearance_message(example.appearance),
        context=list(example.context),
        place=example.normalized_box,
        lesson=example.lesson_id,
    )


def from_example_message(message: msg.Example) -> Example:
    appearance, box = from_appearance_message(message.appearance), boxes.as_box(message.place)
    return Example(message.id, message.name, message.positive, appearance, tuple(message.context), box, message.lesson)


def to_classification_message(
    prediction: Prediction, attribution: ScoreAttribution, context: Sequence[str]
) -> msg.Classification:
    """Convert a classification. The message's context logits are in the order of `context`."""
    return msg.Classification(
        label=prediction.name or "",
        guesses=to_guess_messages(prediction.guesses),
        rejected_labels=sorted(prediction.rejected_labels),
        similarity=attribution.similarity,
        name_logit=attribution.name_logit,
        context_logits=[attribution.context_logits.get(word, 0.0) for word in context],
    )


def from_classification_message(
    message: msg.Classification, context: Sequence[str]
) -> tuple[Prediction, ScoreAttribution]:
    """Convert a classification. `context` is that of the request."""
    guesses, rejected_labels = from_guess_messages(message.guesses), frozenset(message.rejected_labels)
    context_logits = dict(zip(context, message.context_logits, strict=True))
    return (
        Prediction(message.label or None, guesses=guesses, rejected_labels=rejected_labels),
        ScoreAttribution(message.similarity, message.name_logit, context_logits),
    )
