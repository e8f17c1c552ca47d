"""Converts a view to a colored point cloud and labeled markers, in the camera's optical frame."""

from __future__ import annotations

import array
import itertools

import cv2
import numpy as np
from geometry_msgs.msg import Point
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from ctx_perception.common import camera_geometry
from ctx_perception.detection.depth_estimation import estimate_position_and_size
from ctx_perception.scene import Array, Scene, SceneObject
from ctx_perception.visualization import overlay
from ctx_perception.visualization.view_state import ViewState

MAX_CLOUD_RESOLUTION = 320
"""Limit on the number of points along each image axis."""
LINE_WIDTH_M, TEXT_HEIGHT_M = 0.003, 0.03
"""For an object at a depth of 1 m. Both scale with depth."""
FLAT_MARKER_DEPTH_RATIO = 0.99
"""Without depth, markers are drawn at this fraction of the point cloud's depth, so that it does not occlude them."""
_POINT_FIELDS = [
    PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
    for index, name in enumerate(("x", "y", "z", "rgb"))
]
_CUBE_VERTICES = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_CUBE_EDGE_VERTICES = np.array(
    [
        vertex
        for pair in itertools.combinations(_CUBE_VERTICES, 2)
        if np.abs(pair[0] - pair[1]).sum() == 1
        for vertex in pair
    ]
)


def build_point_cloud(view: ViewState, header: Header) -> PointCloud2:
    """Return the subsampled image, blended with the response map, as points. Pixels with invalid depth are omitted."""
    scene = view.scene
    stride = -(-max(scene.size) // MAX_CLOUD_RESOLUTION)
    colors = np.ascontiguousarray(scene.image[::stride, ::stride])
    if view.reply:
        colors = overlay.blend_heatmap(colors, view.reply.response_map)
    depth = (
        np.full(colors.shape[:2], camera_geometry.DEFAULT_DEPTH_M)
        if scene.depth is None
        else scene.depth[::stride, ::stride]
    )
    rows, columns = np.nonzero(np.isfinite(depth) & (depth > 0))
    records = np.empty((len(rows), 4), "<f4")
    records[:, :3] = camera_geometry.unproject_pixels(
        scene, stride * np.column_stack([columns, rows]), depth[rows, columns]
    )
    records.view(np.uint8)[:, 12:] = cv2.cvtColor(colors, cv2.COLOR_BGR2BGRA)[rows, columns]
    records.view(np.uint8)[:, 15] = 0  # With an alpha byte of 255, some packed colors would be NaN as float32.
    message = PointCloud2(header=header, height=1, width=len(records), fields=_POINT_FIELDS, is_dense=True)
    message.point_step, message.row_step, message.data = 16, records.nbytes, array.array("B", records.tobytes())
    return message


def build_markers(view: ViewState | None, header: Header) -> MarkerArray:
    """Return a marker that deletes all earlier ones, followed by the boxes and labels of `view`, if there is one."""
    # rviz limits DELETEALL to the marker's namespace unless that is empty.
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    annotations = overlay.build_annotations(view.scene, view.reply, view.click_box) if view else []
    for index, annotation in enumerate(annotations):
        assert view
        if (box_3d := _compute_box_3d(annotation.scene_object, view.scene)) is None:
            continue
        center, size = box_3d
        blue, green, red = (channel / 255 for channel in annotation.color)
        shared_fields = {"header": header, "id": index, "color": ColorRGBA(r=red, g=green, b=blue, a=1.0)}
        edge_points = [_to_point_message(center + vertex * size) for vertex in _CUBE_EDGE_VERTICES]
        box_marker = Marker(ns="boxes", type=Marker.LINE_LIST, points=edge_points, **shared_fields)
        box_marker.scale.x = float(LINE_WIDTH_M * center[2] * (1 + annotation.is_bold))
        markers.append(box_marker)
        if annotation.text:
            label = Marker(ns="labels", type=Marker.TEXT_VIEW_FACING, text=annotation.text, **shared_fields)
            label.scale.z = float(TEXT_HEIGHT_M * center[2])
            label.scale.x = label.scale.z / 2  # The width of a space character.
            label.pose.position = _to_point_message(center - (0, size[1] / 2 + label.scale.z, size[2] / 2))
            markers.append(label)
    return MarkerArray(markers=markers)


def _compute_box_3d(scene_object: SceneObject, scene: Scene) -> tuple[Array, Array] | None:
    """Return the object's center and size in meters. None if the scene has depth, but the object has none."""
    if scene.depth is None or scene.intrinsics is None:
        top_left, bottom_right = camera_geometry.unproject_pixels(
            scene, np.reshape(scene_object.box, (2, 2)), FLAT_MARKER_DEPTH_RATIO * camera_geometry.DEFAULT_DEPTH_M
        )
        return (top_left + bottom_right) / 2, bottom_right - top_left
    if not scene_object.size:
        scene_object = estimate_position_and_size(scene_object, scene.depth, scene.intrinsics)
    return (np.array(scene_object.position), np.array(scene_object.size)) if scene_object.size else None


def _to_point_message(position: Array) -> Point:
    x, y, z = map(float, position)
    return Point(x=x, y=y, z=z)
