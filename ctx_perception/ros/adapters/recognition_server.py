"""scene_node's side of the `recognize` service. srv/Recognize.srv describes the protocol."""

from __future__ import annotations

import concurrent.futures
import functools
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TypeAlias

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

import ctx_perception.msg as msg
from ctx_perception.common import validation
from ctx_perception.common.ports import RecognitionService
from ctx_perception.errors import InputError
from ctx_perception.ros.adapters.image_cache import ImageCache
from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.conversions import interfaces
from ctx_perception.ros.runtime.executor_futures import FutureCompleter
from ctx_perception.ros.runtime.lifecycle_node import ManagedNode
from ctx_perception.ros.runtime.qos import create_steady_clock
from ctx_perception.ros.runtime.task_runner import QueueFullError, TaskRunner
from ctx_perception.scene import Image
from ctx_perception.sensors import image_decoding
from ctx_perception.srv import Recognize

Request: TypeAlias = Recognize.Request
Response: TypeAlias = Recognize.Response

TASK_NAME_BY_OPERATION = {
    Request.EMBED_BOX: "embed a box",
    Request.CLASSIFY_BOX: "classify a box",
    Request.COLLECT_VIEW: "collect a view",
    Request.MATCH_NAME: "match a name",
    Request.SELECT_BOX: "select a box at a click",
    Request.SEARCH: "search the latest frame",
}


@dataclass
class _Job:
    """An accepted request. `waiter` resumes the coroutine of its latest call, which arrived at `call_time_s`."""

    result: concurrent.futures.Future[Response]
    call_time_s: float = 0.0
    waiter: Future = field(default_factory=Future)


class RecognitionServer:
    """Runs requests on worker threads. All of its own state belongs to the executor's thread.

    Args:
        search_latest_frame: Executes a SEARCH.
        pause_frames: Returns a context in which no frame is processed, which leaves the cores to a request.
    """

    def __init__(
        self,
        node: ManagedNode,
        recognizer: RecognitionService,
        images: ImageCache,
        search_latest_frame: Callable[[], msg.Scene],
        pause_frames: Callable[[], AbstractContextManager[object]],
    ) -> None:
        self._recognizer, self._images = recognizer, images
        self._search_latest_frame, self._pause_frames = search_latest_frame, pause_frames
        self._runner = TaskRunner(node.watchdog, "requests")
        self._low_priority_runner = TaskRunner(node.watchdog, "view_collection", is_low_priority=True)
        self._completer = FutureCompleter(node)
        self._jobs: dict[int, _Job] = {}
        node.create_service(Recognize, "recognize", self._serve_request, callback_group=ReentrantCallbackGroup())
        node.create_timer(ROS_CONFIG.graph_poll_period_s, self._expire_jobs, clock=create_steady_clock())

    def close(self) -> None:
        """Cancel the queued requests, and wait for the running ones."""
        self._runner.close()
        self._low_priority_runner.close()

    async def _serve_request(self, request: Request, _: Response) -> Response:
        job = self._jobs.get(request.request_id)
        if request.operation == Request.CANCEL:
            return Response(result_code=Response.CANCELED if not job or job.result.cancel() else Response.PENDING)
        if job is None:
            if request.operation not in TASK_NAME_BY_OPERATION:
                message = f"got the unknown operation {request.operation}"
                return Response(result_code=Response.INVALID_REQUEST, error_message=message)
            image = self._images.get_image(request.image_id)
            if request.image_id and image is None:
                return Response(result_code=Response.UNKNOWN_IMAGE, error_message="no longer has that image")
            try:
                job = self._start_job(request, image)
            except QueueFullError as error:
                return Response(result_code=Response.BUSY, error_message=str(error))
        self._completer.complete_future(job.waiter, None)  # Releases an earlier call of the same request.
        job.call_time_s, job.waiter = time.monotonic(), Future()
        if not job.result.done():
            await job.waiter
        return _build_response(job.result)

    def _start_job(self, request: Request, image: Image | None) -> _Job:
        runner = self._low_priority_runner if request.operation == Request.COLLECT_VIEW else self._runner
        task = functools.partial(self._execute_request, request, image)
        job = self._jobs[request.request_id] = _Job(runner.submit_task(TASK_NAME_BY_OPERATION[request.operation], task))
        job.result.add_done_callback(lambda _: self._completer.complete_future(job.waiter, None))
        return job

    def _expire_jobs(self) -> None:
        """Answer long calls with PENDING, and drop the jobs whose client has stopped calling."""
        for request_id, job in list(self._jobs.items()):
            age_s = time.monotonic() - job.call_time_s
            if age_s > ROS_CONFIG.pending_response_period_s and not job.waiter.done():
                job.waiter.set_result(None)
            if age_s > ROS_CONFIG.result_lifetime_s and (job.result.done() or job.result.cancel()):
                del self._jobs[request_id]

    def _execute_request(self, request: Request, image: Image | None) -> Response:
        if request.operation == Request.SEARCH:
            return Response(scene=self._search_latest_frame())
        image = image_decoding.to_bgr(request.image) if image is None else image
        recognizer, name, context = self._recognizer, request.name, request.context
        if request.operation in (Request.MATCH_NAME, Request.SELECT_BOX):
            objects, (x, y) = list(map(interfaces.from_object_message, request.objects)), request.point
            with self._pause_frames():
                if request.operation == Request.MATCH_NAME:
                    return Response(scores=recognizer.match_name(image, objects, name))
                return Response(box=recognizer.select_box(image, objects, (x, y)))
        box = validation.validate_box(request.box, (image.shape[1], image.shape[0]))
        if request.operation == Request.CLASSIFY_BOX:
            prediction, attribution = recognizer.classify_box(image, box, context, name)
            return Response(classification=interfaces.to_classification_message(prediction, attribution, context))
        if request.operation == Request.EMBED_BOX:
            return Response(appearance=interfaces.to_appearance_message(recognizer.embed_box(image, box, name)))
        view = recognizer.collect_view(image, box, context, name)
        return Response(appearance=interfaces.to_appearance_message(view)) if view else Response()


def _build_response(result: concurrent.futures.Future[Response]) -> Response:
    if not result.done():
        return Response(result_code=Response.PENDING)
    if result.cancelled():
        return Response(result_code=Response.CANCELED, error_message="canceled the request")
    if error := result.exception():
        result_code = Response.INVALID_REQUEST if isinstance(error.__cause__, InputError) else Response.FAILED
        return Response(result_code=result_code, error_message=str(error))
    return result.result()
