"""Converts detections to and from vision_msgs. The ROS wheels lack that package, so it is imported lazily."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from std_msgs.msg import Header

from ctx_perception.detection.detections import Detections, postprocess_detections
from ctx_perception.scene import Scene, SceneObject

DETECTION_ARRAY_TYPE_NAME = "vision_msgs/msg/Detection2DArray"


def import_detection_array_type() -> Any:
    """Return the class Detection2DArray, or None if vision_msgs is not installed."""
    try:
        from vision_msgs.msg import Detection2DArray
    except ImportError:
        return None
    return Detection2DArray


def to_detection_array(scene: Scene, header: Header) -> Any:
    """Return the scene's labeled objects as a Detection2DArray."""
    detections = [_to_detection_message(scene_object, header) for scene_object in scene.objects if scene_object.label]
    return import_detection_array_type()(header=header, detections=detections)


def from_detection_array(
    message: Any, class_names: Sequence[str], image_size: tuple[int, int], confidence: float
) -> Detections:
    """Return the postprocessed detections of a Detection2DArray. A missing or zero score counts as 1.

    Args:
        class_names: Labels for numeric class IDs. Any other class ID is used as the label.
        image_size: Width and height in pixels.
        confidence: Score threshold.
    """
    corners, scores, labels = [], [], []
    for detection in message.detections:
        hypotheses = (result.hypothesis for result in detection.results)
        best_hypothesis = max(hypotheses, key=lambda hypothesis: hypothesis.score, default=None)
        class_id = best_hypothesis.class_id.strip() if best_hypothesis else ""
        is_class_index = class_id.isdecimal() and int(class_id) < len(class_names)
        labels.append(class_names[int(class_id)] if is_class_index else class_id or None)
        scores.append(best_hypothesis.score if best_hypothesis and best_hypothesis.score else 1.0)
        center, size = detection.bbox.center.position, np.array([detection.bbox.size_x, detection.bbox.size_y])
        corners.append([*((center.x, center.y) - size / 2), *((center.x, center.y) + size / 2)])
    columns = np.reshape(corners, (-1, 4)), np.array(scores), labels, np.arange(len(labels))
    return postprocess_detections(*columns, image_size=image_size, confidence=confidence)


def _to_detection_message(scene_object: SceneObject, header: Header) -> Any:
    from vision_msgs.msg import Detection2D, ObjectHypothesisWithPose

    result = ObjectHypothesisWithPose()
    result.hypothesis.class_id, result.hypothesis.score = scene_object.label, scene_object.score
    if scene_object.position:
        point = result.pose.pose.position
        point.x, point.y, point.z = scene_object.position
    detection = Detection2D(header=header, results=[result], id=str(scene_object.track_id))
    x1, y1, x2, y2 = scene_object.box
    detection.bbox.center.position.x, detection.bbox.center.position.y = (x1 + x2) / 2, (y1 + y2) / 2
    detection.bbox.size_x, detection.bbox.size_y = x2 - x1, y2 - y1
    return detection
