"""The `recognize` service and the support set transfer, over DDS, between two nodes in this process."""

import threading
import time
import uuid
from contextlib import closing, nullcontext
from types import SimpleNamespace

import ctx_perception.msg as msg
import numpy as np
import pytest
import rclpy
from fake_camera import CUP_BOX, FakeCamera, make_appearance
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from std_msgs.msg import Header

from ctx_perception.common.support_set import Example, SupportSet
from ctx_perception.errors import PerceptionError
from ctx_perception.ros.adapters.recognition_server import RecognitionServer, Request, Response
from ctx_perception.ros.adapters.remote_recognition_service import RemoteRecognitionService
from ctx_perception.ros.adapters.remote_scene_source import RemoteSceneSource
from ctx_perception.ros.adapters.scene_node_connection import RecognitionError
from ctx_perception.ros.adapters.scene_publisher import ScenePublisher
from ctx_perception.ros.adapters.support_set_transfer import SupportSetPublisher, SupportSetSubscriber
from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.runtime import environment
from ctx_perception.ros.runtime.qos import QOS_LATCHED
from ctx_perception.ros.runtime.watchdog import Watchdog


def wait_until(condition, timeout_s=20):
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.01)
    return result


def intercept_service(node, service_name, dropped_count=0):
    """Return a list of the service's requests. Its first `dropped_count` responses are lost."""
    service = next(service for service in node.services if service.srv_name == service_name)
    requests, responses, callback, send_response = [], [], service.callback, service.send_response

    async def record_request(request, response):
        requests.append(request)
        result = callback(request, response)
        return await result if hasattr(result, "__await__") else result

    def send_or_drop_response(response, header):
        responses.append(response)
        if len(responses) > dropped_count:
            send_response(response, header)

    service.callback, service.send_response = record_request, send_or_drop_response
    return requests


@pytest.fixture
def nodes():
    """Two spinning nodes in one namespace."""
    environment.configure_environment()
    context = rclpy.Context()
    context.init()
    namespace, executor, stop_event = (
        f"test_{uuid.uuid4().hex}",
        SingleThreadedExecutor(context=context),
        threading.Event(),
    )
    pair = [Node(name, namespace=namespace, context=context) for name in ("scene", "grounding")]
    for node in pair:
        node.watchdog = Watchdog()
        executor.add_node(node)

    def spin_executor():
        while not stop_event.is_set():
            executor.spin_once(0.05)

    (thread := threading.Thread(target=spin_executor)).start()
    yield pair
    assert thread.is_alive()
    stop_event.set()
    thread.join()
    for node in pair:
        node.destroy_node()
    context.shutdown()


@pytest.fixture
def link(nodes):
    """A recognition client and server, and a scene that the client has received."""
    camera, calls = FakeCamera(), []
    camera.on_call = calls.append
    publisher = ScenePublisher(nodes[0], camera.encoder_name)
    with closing(RecognitionServer(nodes[0], camera, publisher.images, msg.Scene, nullcontext)):
        source = RemoteSceneSource(nodes[1], "", lambda: None)
        source.set_support_set(SupportSet())
        scene = wait_until(lambda: publisher.publish_new_frame(camera.get_scene(), Header()) or source.get_scene())
        client = RemoteRecognitionService(source)
        client.embed_box(scene.image, CUP_BOX, "wug")  # Completes discovery.
        calls.clear()
        yield SimpleNamespace(
            camera=camera, calls=calls, publisher=publisher, client=client, connection=source.connection, scene=scene
        )


@pytest.fixture
def short_timeouts():
    values = {"pending_response_period_s": 0.1, "response_timeout_s": 1.0}
    original_values = {name: getattr(ROS_CONFIG, name) for name in values}
    vars(ROS_CONFIG).update(values)
    yield
    vars(ROS_CONFIG).update(original_values)


def test_pixels_are_sent_only_when_the_server_does_not_have_them(nodes, link):
    requests = intercept_service(nodes[0], "recognize")
    link.client.embed_box(link.scene.image, CUP_BOX, "wug")
    link.client.embed_box(link.scene.image.copy(), CUP_BOX, "wug")
    link.publisher.images.add_image(np.zeros(ROS_CONFIG.image_cache_size_bytes, np.uint8))
    assert link.client.embed_box(link.scene.image, CUP_BOX, "wug").encoder == link.camera.encoder_name
    assert [request.image.width for request in requests] == [0, 160, 0, 160]
    assert link.calls == ["embed_box"] * 3


def test_lost_response_costs_one_retry_and_no_inference(nodes, link):
    requests = intercept_service(nodes[0], "recognize", dropped_count=1)
    assert link.client.embed_box(link.scene.image, CUP_BOX, "wug").encoder == link.camera.encoder_name
    assert [request.request_id for request in requests] == [requests[0].request_id] * 2
    assert link.calls == ["embed_box"]


def test_slow_request_is_polled_and_runs_once(nodes, link):
    requests = intercept_service(nodes[0], "recognize")
    link.camera.on_call = lambda method_name: (link.calls.append(method_name), wait_until(lambda: len(requests) > 1))
    assert link.client.embed_box(link.scene.image, CUP_BOX, "wug").encoder == link.camera.encoder_name
    assert link.calls == ["embed_box"]


def test_queued_request_is_canceled_on_timeout(link, short_timeouts):
    release_event = threading.Event()
    link.camera.on_call = lambda method_name: (link.calls.append(method_name), release_event.wait(20))
    for _ in ("running", "queued"):
        with pytest.raises(PerceptionError, match="does not answer"):
            link.client.embed_box(link.scene.image, CUP_BOX, "wug")
    release_event.set()
    link.client.embed_box(link.scene.image, CUP_BOX, "wug")
    assert link.calls == ["embed_box"] * 2


def test_failures_have_result_codes(link):
    def get_result_code(function, *arguments):
        with pytest.raises(RecognitionError) as error_info:
            function(*arguments)
        return error_info.value.result_code

    assert get_result_code(link.connection.call_service, Request(operation=99)) == Response.INVALID_REQUEST
    assert (
        get_result_code(link.client.embed_box, link.scene.image, (9.0, 9.0, 9.0, 9.0), "") == Response.INVALID_REQUEST
    )
    unknown_image = Request(operation=Request.EMBED_BOX, image_id=1)
    assert get_result_code(link.connection.call_service, unknown_image) == Response.UNKNOWN_IMAGE
    link.camera.on_call = lambda _: 1 / 0
    assert get_result_code(link.client.embed_box, link.scene.image, CUP_BOX, "wug") == Response.FAILED


def make_support_set(example_ids):
    examples = [
        Example(index, f"name {index}", True, make_appearance("fake-1"), (), CUP_BOX, "") for index in example_ids
    ]
    return SupportSet(f"revision {hash(tuple(example_ids))}", tuple(examples))


@pytest.mark.parametrize("dropped_count", [0, 1])
def test_late_scene_node_fetches_the_support_set_and_then_gets_only_changes(nodes, dropped_count):
    publisher, received, messages = SupportSetPublisher(nodes[1], ""), [], []
    requests = intercept_service(nodes[1], "get_examples", dropped_count)

    def publish_and_wait(example_ids):
        publisher.publish_support_set(support_set := make_support_set(example_ids))
        wait_until(lambda: received and received[-1].revision == support_set.revision)
        wait_until(lambda: messages and messages[-1].revision == support_set.revision)
        assert [example.name for example in received[-1].examples] == [f"name {index}" for index in example_ids]

    batch_size = ROS_CONFIG.example_batch_size
    example_ids = list(range(1, 3 * batch_size + 1))
    for _ in range(2):
        publisher.publish_support_set(make_support_set(example_ids))
    SupportSetSubscriber(nodes[0], received.append)
    nodes[0].create_subscription(
        msg.TaughtObjects, "taught_objects", lambda message: messages.append(message), QOS_LATCHED
    )
    publish_and_wait(example_ids)
    assert [len(request.example_ids) for request in requests] == [batch_size] * (3 + dropped_count)

    requests.clear()
    publish_and_wait([*example_ids[5:], 1000])
    assert [example.id for example in messages[-1].examples] == [1000]
    publish_and_wait([2, *example_ids[5:]])
    assert [example.id for example in messages[-1].examples] == [2]
    assert requests == []
