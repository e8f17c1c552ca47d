"""Defines the domains that a variable ranges over: the objects of a scene, or its pixels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ctx_perception.common import boxes
from ctx_perception.grounding import fields
from ctx_perception.grounding.gaussian_concept import GaussianConcept
from ctx_perception.grounding.scene_features import SceneFeatures
from ctx_perception.query.config import QUERY_CONFIG
from ctx_perception.scene import Array, SceneObject


@dataclass(frozen=True, eq=False)
class ObjectDomain:
    """A domain with one element per object.

    Attributes:
        is_singular: Whether the phrase refers to a single object.
        active_mask: False for the objects that a noun has excluded, whose features are not computed.
    """

    objects: list[SceneObject]
    scene_features: SceneFeatures
    is_singular: bool = False
    active_mask: Array | bool = True

    def apply_mask(self, mask: Array) -> ObjectDomain:
        """Return a copy in which only the active objects selected by `mask` remain active."""
        return replace(self, active_mask=self.active_mask & mask)

    def compute_memberships(self, concept: GaussianConcept, landmark: SceneObject | None) -> Array:
        """Return each object's membership degree in `concept`, or 0 for an inactive object."""
        memberships = np.zeros(len(self.objects))
        active_indices = np.flatnonzero(np.broadcast_to(self.active_mask, memberships.shape))
        memberships[active_indices] = self.scene_features.compute_memberships(
            concept, [self.objects[index] for index in active_indices], landmark
        )
        return memberships

    def broadcast_memberships(self, memberships: Array) -> Array:
        """Return the per-object `memberships` unchanged."""
        return memberships

    def mask_landmarks(self, landmarks: Sequence[SceneObject]) -> Array:
        """Return False for each object that is one of `landmarks`, because relations are irreflexive."""
        ious = boxes.compute_iou_matrix(
            [scene_object.box for scene_object in self.objects], [landmark.box for landmark in landmarks]
        )
        return ious.max(axis=1, initial=0) < QUERY_CONFIG.landmark_identity_iou


@dataclass(frozen=True, eq=False)
class PixelDomain:
    """A domain with one element per grid pixel."""

    objects: list[SceneObject]
    scene_features: SceneFeatures

    def compute_memberships(self, concept: GaussianConcept, landmark: SceneObject | None) -> Array:
        """Return the field of `concept`."""
        return self.scene_features.compute_field(concept, landmark)

    def broadcast_memberships(self, memberships: Array) -> Array:
        """Return the per-object `memberships` rendered as a field."""
        return fields.render_object_field(zip(self.objects, memberships, strict=True), self.scene_features.grid)

    def mask_landmarks(self, landmarks: Sequence[SceneObject]) -> bool:
        """Return True: the pixels of a landmark are not excluded."""
        return True


Domain = ObjectDomain | PixelDomain
