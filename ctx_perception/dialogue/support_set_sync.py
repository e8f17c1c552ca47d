"""Sends the knowledge base's support set to the cameras."""

from __future__ import annotations

import logging

from ctx_perception.dialogue.camera_registry import CameraRegistry
from ctx_perception.errors import PerceptionError
from ctx_perception.knowledge.knowledge_base import KnowledgeBase

logger = logging.getLogger(__name__)


class SupportSetSynchronizer:
    """Publishes the support set after each commit. If that fails, the lesson stays committed and it is retried."""

    def __init__(self, knowledge_base: KnowledgeBase, cameras: CameraRegistry) -> None:
        self._knowledge_base, self._cameras = knowledge_base, cameras
        self._published_revision: str | None = None
        knowledge_base.add_subscriber(self._on_commit)

    def sync_cameras(self) -> None:
        """Bring the cameras up to the current revision, and wait for them. Returns at once if they have it."""
        if encoder_name := self._cameras.encoder_name:
            self._knowledge_base.embed_missing_examples(encoder_name, self._cameras.embed_example)
        support_set = self._knowledge_base.vocabulary.support_set
        if support_set.revision != self._published_revision:
            self._published_revision = None
            self._cameras.set_support_set(support_set)
            self._published_revision = support_set.revision

    def _on_commit(self) -> None:
        try:
            self.sync_cameras()
        except Exception as error:
            logger.warning(
                "The change is saved, but the cameras do not have it yet: %s",
                error,
                exc_info=not isinstance(error, PerceptionError),
            )
