"""The state that all clients' dialogues share."""

from __future__ import annotations

from typing import NamedTuple

from ctx_perception.dialogue.camera_registry import CameraRegistry
from ctx_perception.dialogue.support_set_sync import SupportSetSynchronizer
from ctx_perception.knowledge.knowledge_base import KnowledgeBase


class DialogueContext(NamedTuple):
    """The knowledge base, the cameras, and the synchronizer between them."""

    knowledge_base: KnowledgeBase
    cameras: CameraRegistry
    synchronizer: SupportSetSynchronizer
