"""Tests of clicks, the target topics and the rviz visualization."""

import time

import ctx_perception.msg as msg
import numpy as np
import pytest
import yaml
from geometry_msgs.msg import Point, PointStamped, PoseStamped, TransformStamped
from helpers import COFFEE_IMAGE, GARAGE_IMAGE, REPOSITORY_ROOT, compute_iou, contains_point
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Bool, Header
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from ctx_perception.reply import Reply, Status
from ctx_perception.ros.adapters.target_publisher import select_target
from ctx_perception.ros.adapters.tf_client import TfClient
from ctx_perception.ros.adapters.visualization_publisher import VisualizationPublisher
from ctx_perception.ros.runtime.qos import QOS_LATCHED
from ctx_perception.scene import Scene, SceneObject
from ctx_perception.sensors import image_decoding
from ctx_perception.visualization.view_state import ViewState

INTRINSICS = np.array([[500.0, 0, 300], [0, 500, 200], [0, 0, 1]])
FLAT_DEPTH_MM = np.full(COFFEE_IMAGE.shape[:2], 1500, np.uint16)
CUP_PIXEL = (290, 150)


def get_position(pose):
    return pose.position.x, pose.position.y, pose.position.z


def decode_point_cloud(cloud):
    """Return the points and their RGB colors, decoded as rviz decodes them."""
    offsets = {field.name: field.offset for field in cloud.fields}
    records = np.frombuffer(cloud.data, np.uint8).reshape(cloud.height * cloud.width, cloud.point_step)
    x, y, z, rgb = (records[:, offsets[name] :][:, :4].copy() for name in ("x", "y", "z", "rgb"))
    return np.hstack([x, y, z]).view("<f4"), rgb.view("<u4") >> np.array([16, 8, 0], np.uint32) & 255


def publish_click(harness, message_type, topic, message):
    publisher, initial_click_count = (
        harness.node.create_publisher(message_type, topic, 5),
        harness.read_log("grounding_node").count("click"),
    )
    initial_selection_count = harness.read_log("grounding_node").count('"This" is now')
    harness.wait_until(publisher.get_subscription_count, "grounding_node")
    time.sleep(0.5)
    publisher.publish(message)

    def is_logged():
        return (log := harness.read_log("grounding_node")).count(
            '"This" is now'
        ) > initial_selection_count or log.count("click") > initial_click_count

    harness.wait_until(is_logged, "the click", 20)


def test_select_target_requires_unique_detected_match():
    cup, other_cup, candidate = (
        SceneObject((x, 0, x + 9, 9), label, position=(0, 0, 1)) for x, label in enumerate(["cup", "cup", None])
    )
    scene = Scene(COFFEE_IMAGE, [cup, other_cup], [candidate])
    assert select_target(Reply(Status.FOUND, "", matches=[cup], scene=scene)) is cup
    for status in set(Status) - {Status.FOUND}:
        assert select_target(Reply(status, "", matches=[cup], scene=scene)) is None
    for matches in ([cup, other_cup], [candidate]):
        assert select_target(Reply(Status.FOUND, "", matches=matches, scene=scene)) is None


def test_overlay_is_not_rendered_without_subscribers(harness, monkeypatch):
    rendered_views = []
    monkeypatch.setattr(ViewState, "render_image", lambda view: rendered_views.append(view) or view.scene.image)
    publisher, view = VisualizationPublisher(harness.node, ""), ViewState(Scene(COFFEE_IMAGE, []))
    publisher.publish_view(view, Header())
    assert rendered_views == []
    overlays = harness.record_topic(Image, "overlay")
    harness.wait_until(lambda: publisher.publish_view(view, Header()) or overlays, "an overlay")
    assert rendered_views[0] is view


def test_target_pose_is_published_while_visible_and_loss_is_signaled(harness):
    poses, visibility_messages = (
        harness.record_topic(PoseStamped, "target_pose"),
        harness.record_topic(Bool, "target_visible", QOS_LATCHED),
    )
    harness.start_camera([COFFEE_IMAGE]).enable_depth(FLAT_DEPTH_MM, INTRINSICS)
    harness.launch_node("scene_node")
    harness.launch_node("grounding_node", target_frame="nowhere")
    harness.wait_until_ready()
    harness.wait_for_reply("is there a cup", lambda reply: reply.matches[0].position)
    assert ([message.data for message in visibility_messages], poses) == ([False], [])

    cup = harness.client.hear("find the cup").matches[0]
    harness.wait_until(lambda: len(poses) > 5 and visibility_messages[-1].data, "poses")
    assert get_position(poses[-1].pose) == pytest.approx(cup.position, abs=0.01)
    assert (poses[-1].header.frame_id, poses[-1].pose.orientation.w) == ("camera", 1)
    assert image_decoding.get_stamp_seconds(poses[-1].header) in harness.camera.stamps
    assert (
        harness.wait_for_diagnostics("grounding_node", lambda report: "camera to nowhere" in report["message"])["level"]
        == 1
    )

    harness.camera.frames = [np.ascontiguousarray(GARAGE_IMAGE[:400, :600])]
    time.sleep(0.1)
    last_cup_stamp = harness.camera.stamps[-1]
    harness.wait_until(lambda: not visibility_messages[-1].data, "the loss", 20)
    time.sleep(1)
    assert image_decoding.get_stamp_seconds(poses[-1].header) < last_cup_stamp

    harness.camera.frames = [COFFEE_IMAGE]
    harness.wait_until(lambda: visibility_messages[-1].data, "the cup again", 20)
    visibility_count, utterance_publisher = (
        len(visibility_messages),
        harness.node.create_publisher(msg.Utterance, "utterance", 1),
    )
    harness.wait_until(utterance_publisher.get_subscription_count, "discovery")
    utterance_publisher.publish(msg.Utterance(header=poses[-1].header, data="Find the cup."))
    harness.wait_until(lambda: harness.replies[-1].sentence == "Find the cup.", "the reply", 20)
    min_pose_count = len(poses) + 2
    harness.wait_until(lambda: len(poses) > min_pose_count, "more poses", 20)
    assert len(visibility_messages) == visibility_count

    harness.client.hear("stop")
    harness.wait_until(lambda: not visibility_messages[-1].data, "the end of the query", 5)
    harness.client.hear("find the cup")
    harness.wait_until(lambda: visibility_messages[-1].data, "the cup again", 20)
    harness.camera.stop_publishing()
    harness.wait_until(lambda: not visibility_messages[-1].data, "the camera timeout", 20)


def test_target_and_clicks_are_transformed_at_image_timestamp(harness):
    pytest.importorskip("tf2_ros", reason="needs tf2_ros, which the ROS wheels lack")
    poses, tf_publisher = (
        harness.record_topic(PoseStamped, "target_pose"),
        harness.node.create_publisher(TFMessage, "/tf", 100),
    )
    start_time_s, speed = time.time(), [1.0]

    def publish_camera_transform():
        transform = TransformStamped(header=Header(stamp=harness.node.get_clock().now().to_msg(), frame_id="map"))
        transform.child_frame_id, transform.transform.translation.x = (
            "camera",
            speed[0] * (image_decoding.get_stamp_seconds(transform.header) - start_time_s),
        )
        transform.transform.rotation.z = transform.transform.rotation.w = 0.5**0.5
        tf_publisher.publish(TFMessage(transforms=[transform]))

    harness.node.create_timer(0.02, publish_camera_transform)
    harness.start_camera([COFFEE_IMAGE]).enable_depth(FLAT_DEPTH_MM, INTRINSICS)
    harness.launch_node("scene_node")
    harness.launch_node("grounding_node", target_frame="map")
    harness.wait_until_ready()
    x, y, z = harness.wait_for_reply("find the cup", lambda reply: reply.matches[0].position).matches[0].position
    harness.wait_until(lambda: poses and poses[-1].header.frame_id == "map", "a pose in the map", 20)
    pose = next(message for message in reversed(poses) if message.header.frame_id == "map")
    assert get_position(pose.pose) == pytest.approx(
        (image_decoding.get_stamp_seconds(pose.header) - start_time_s - y, x, z), abs=0.005
    )

    speed[0] = 0.0
    publish_click(
        harness, PointStamped, "clicked_point", PointStamped(header=Header(frame_id="map"), point=Point(x=-y, y=x, z=z))
    )
    assert harness.client.hear("what is this").matches[0].label == "cup"
    assert '"This" is now' in harness.read_log("grounding_node")


def test_clear_buffer_drops_dynamic_transforms_and_keeps_static_transforms(harness):
    pytest.importorskip("tf2_ros", reason="needs tf2_ros, which the ROS wheels lack")
    tf_client = TfClient(harness.node)
    tf_client.start_listener()
    header = Header(frame_id="base")
    mount, odometry = (TransformStamped(header=header, child_frame_id=frame) for frame in ("camera", "odom"))
    mount.transform.translation.z = 1.5
    harness.node.create_publisher(TFMessage, "/tf_static", QOS_LATCHED).publish(TFMessage(transforms=[mount]))
    dynamic_publisher = harness.node.create_publisher(TFMessage, "/tf", 1)
    harness.wait_until(dynamic_publisher.get_subscription_count, "the listener")
    dynamic_publisher.publish(TFMessage(transforms=[odometry]))

    def get_origin(frame):
        return tf_client.transform_point(np.zeros(3), frame, "base", header)

    harness.wait_until(
        lambda: all(get_origin(frame) is not None for frame in ("camera", "odom")), "both transforms", 10
    )
    tf_client.clear_buffer()
    assert (get_origin("camera"), get_origin("odom")) == (pytest.approx([0, 0, 1.5]), None)


def test_rviz_topics_are_published_without_tf_both_without_and_with_depth(harness):
    rviz_config = yaml.safe_load((REPOSITORY_ROOT / "config/perception.rviz").read_text())["Visualization Manager"]
    topics = {display["Class"].partition("/")[2]: display["Topic"]["Value"] for display in rviz_config["Displays"]}
    clouds, marker_arrays = (
        harness.record_topic(PointCloud2, topics["PointCloud2"]),
        harness.record_topic(MarkerArray, topics["MarkerArray"]),
    )
    static_messages = harness.record_topic(TFMessage, "/tf_static", QOS_LATCHED)
    harness.start_camera([COFFEE_IMAGE])
    harness.start_nodes()
    harness.wait_until_ready()
    harness.wait_until(
        lambda: clouds and static_messages and harness.node.count_publishers(f"/{harness.namespace}/{topics['Image']}"),
        "a view",
    )
    cloud_count = len(clouds)
    harness.wait_until(lambda: len(clouds) > cloud_count + 2, "a cloud with no response map")
    points, colors = decode_point_cloud(clouds[-1])
    assert (clouds[-1].header.frame_id, set(points[:, 2])) == ("camera", {1})
    assert np.array_equal(colors, COFFEE_IMAGE[::2, ::2, ::-1].reshape(-1, 3))
    (view_transform,) = static_messages[-1].transforms
    assert (view_transform.header.frame_id, view_transform.child_frame_id) == (
        "camera",
        f"{harness.namespace}/{rviz_config['Global Options']['Fixed Frame']}",
    )
    quaternion = view_transform.transform.rotation
    view_to_camera = Rotation.from_quat([quaternion.x, quaternion.y, quaternion.z, quaternion.w])
    np.testing.assert_allclose(view_to_camera.apply([[1, 0, 0], [0, 0, 1]]), [[0, 0, 1], [0, -1, 0]], atol=1e-9)

    # rviz's Publish Point tool sends a point of the cloud, in the fixed frame.
    x, y, z = view_to_camera.inv().apply(points.reshape(200, 300, 3)[CUP_PIXEL[1] // 2, CUP_PIXEL[0] // 2])
    clicked_point = PointStamped(header=Header(frame_id=view_transform.child_frame_id), point=Point(x=x, y=y, z=z))
    publish_click(harness, PointStamped, rviz_config["Tools"][-1]["Topic"]["Value"], clicked_point)
    harness.wait_until(
        lambda: "this" in [marker.text for marker in marker_arrays[-1].markers], "the click's marker", 20
    )
    cup = harness.client.hear("what is this").matches[0]
    assert cup.label == "cup"

    depth_with_holes = FLAT_DEPTH_MM.copy()
    depth_with_holes[:, :100] = 0
    harness.camera.enable_depth(depth_with_holes, INTRINSICS)
    find_reply = harness.wait_for_reply("find the cup near the spoon", lambda reply: reply.matches[0].position)
    assert (find_reply.status, find_reply.landmarks[0].label) == ("found", "spoon")
    clouds.clear()
    marker_arrays.clear()
    harness.wait_until(
        lambda: len(marker_arrays) > 2 and any(cloud.width < 200 * 300 for cloud in clouds[2:]), "new frames", 20
    )
    points, colors = decode_point_cloud(next(cloud for cloud in clouds[2:] if cloud.width < 200 * 300))
    assert (len(points), set(points[:, 2])) == (200 * 250, {1.5})
    peak_point = points[(colors[:, 1].astype(int) - colors[:, 2]).argmax()]
    assert contains_point(cup.box, (INTRINSICS @ peak_point / peak_point[2])[:2])
    delete_all_marker, *markers = marker_arrays[-1].markers
    assert (delete_all_marker.action, delete_all_marker.ns, delete_all_marker.header.frame_id) == (
        Marker.DELETEALL,
        "",
        "camera",
    )
    assert len({(marker.ns, marker.id) for marker in [delete_all_marker, *markers]}) == len(markers) + 1
    assert {"trajector: cup", "landmark: spoon"} <= {marker.text for marker in markers}
    assert all(marker.color.a and marker.scale.x and len(marker.points) % 2 == 0 for marker in markers)

    harness.camera.stop_publishing()
    harness.wait_until(lambda: len(marker_arrays[-1].markers) == 1, "the deletion of the markers", 20)


def test_image_click_selects_referent_until_it_expires(harness):
    harness.start_camera([COFFEE_IMAGE])
    harness.launch_node("scene_node")
    harness.launch_node("grounding_node", click_lifetime=3)
    harness.wait_until_ready()
    spoon, default_referent = (
        harness.client.hear(sentence).matches[0] for sentence in ("find the spoon", "what is this")
    )
    assert compute_iou(spoon.box, default_referent.box) < 0.5
    spoon_center = Point(x=(spoon.box[0] + spoon.box[2]) / 2, y=(spoon.box[1] + spoon.box[3]) / 2)

    publish_click(harness, Point, "overlay_mouse_left", spoon_center)
    assert harness.client.hear("what is this").matches[0].label == "spoon"
    time.sleep(3)
    assert harness.client.hear("what is this").matches[0].label == default_referent.label

    publish_click(harness, Point, "image_mouse_left", Point(x=9000.0, y=1.0))
    assert "is outside the 600x400 image" in harness.read_log("grounding_node")
    publish_click(harness, Point, "image_mouse_left", spoon_center)
    lesson = harness.client.hear("this is a stirrer")
    assert (lesson.status, compute_iou(lesson.matches[0].box, spoon.box) > 0.9) == ("learned", True)
