"""Turns the outcome of a sentence, a failure included, into a reply with every field set."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ctx_perception.dialogue.camera_registry import CameraRegistry
from ctx_perception.errors import PerceptionError
from ctx_perception.language import lambda_terms
from ctx_perception.language.lambda_terms import Term
from ctx_perception.language.phrase_semantics import NotUnderstoodError
from ctx_perception.reply import Reply, Status

logger = logging.getLogger(__name__)

NO_IMAGE_REPLY = Reply(Status.NO_IMAGE, "I have no picture to look at; check that the camera is running.")


def build_reply(
    sentence: str, parse_term: Callable[[], Term], execute_term: Callable[[Term], Reply], cameras: CameraRegistry
) -> Reply:
    """Return the reply of `execute_term(parse_term())`. An exception in either becomes a reply too."""
    logic = ""
    try:
        term = parse_term()
        logic = lambda_terms.to_text(term)
        reply = execute_term(term)
    except NotUnderstoodError as error:
        reply = Reply(Status.NOT_UNDERSTOOD, str(error))
    except Exception as error:
        if not isinstance(error, PerceptionError):
            logger.exception("Failed to process a sentence")
        reply = Reply(Status.ERROR, f"That failed and nothing has changed, because {str(error).rstrip('.')}.")
    if reply.status is Status.NO_IMAGE:
        if reason := cameras.failure_reason:
            reply = Reply(Status.ERROR, f"I cannot see, because {reason}.")
    elif reply.scene is None and (scenes := cameras.get_scenes()):
        name, scene = next(iter(scenes.items()))
        reply = replace(reply, scene=scene, camera=name, response_map=np.zeros(scene.size[::-1], np.float32))
    others = tuple(replace(other, sentence=sentence, logic=logic) for other in reply.others)
    return replace(reply, sentence=sentence, logic=logic, others=others)
