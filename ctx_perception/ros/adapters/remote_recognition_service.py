"""A scene_node as a recognition service."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from ctx_perception.common import boxes
from ctx_perception.common.predictions import Prediction, ScoreAttribution
from ctx_perception.common.support_set import Appearance
from ctx_perception.ros.adapters.remote_scene_source import RemoteSceneSource
from ctx_perception.ros.adapters.scene_node_connection import RecognitionError
from ctx_perception.ros.conversions import images, interfaces
from ctx_perception.scene import Box, Image, Point, SceneObject
from ctx_perception.srv import Recognize

Request: TypeAlias = Recognize.Request
Response: TypeAlias = Recognize.Response


class RemoteRecognitionService:
    """Implements `common.ports.RecognitionService`. Its methods block, so they must not run on the executor."""

    def __init__(self, source: RemoteSceneSource) -> None:
        self._source = source

    @property
    def encoder_name(self) -> str:
        return self._source.encoder_name

    def embed_box(self, image: Image, box: Box, name: str) -> Appearance:
        response = self._send_request(Request(operation=Request.EMBED_BOX, box=box, name=name), image)
        return interfaces.from_appearance_message(response.appearance)

    def classify_box(
        self, image: Image, box: Box, context: Sequence[str], name: str
    ) -> tuple[Prediction, ScoreAttribution]:
        request = Request(operation=Request.CLASSIFY_BOX, box=box, context=list(context), name=name)
        return interfaces.from_classification_message(self._send_request(request, image).classification, context)

    def collect_view(self, image: Image, box: Box, context: Sequence[str], name: str) -> Appearance | None:
        request = Request(operation=Request.COLLECT_VIEW, box=box, context=list(context), name=name)
        appearance = self._send_request(request, image).appearance
        return interfaces.from_appearance_message(appearance) if len(appearance.data) else None

    def match_name(self, image: Image, objects: Sequence[SceneObject], name: str) -> list[float]:
        messages = list(map(interfaces.to_object_message, objects))
        request = Request(operation=Request.MATCH_NAME, objects=messages, name=name)
        return list(self._send_request(request, image).scores)

    def select_box(self, image: Image, objects: Sequence[SceneObject], point: Point) -> Box:
        messages = list(map(interfaces.to_object_message, objects))
        request = Request(operation=Request.SELECT_BOX, objects=messages, point=point)
        return boxes.as_box(self._send_request(request, image).box)

    def _send_request(self, request: Request, image: Image) -> Response:
        """Refer to `image` by id, and send its pixels only if scene_node does not have them."""
        request.image_id = self._source.find_image_id(image)
        if request.image_id:
            try:
                return self._source.connection.call_service(request)
            except RecognitionError as error:
                if error.result_code != Response.UNKNOWN_IMAGE:
                    raise
        request.image_id, request.image = 0, images.to_image_message(image, "bgr8")
        return self._source.connection.call_service(request)
