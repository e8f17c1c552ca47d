"""Starts one scene_node per camera and grounding_node, and optionally speech_node and rviz."""

import atexit
import copy
import tempfile
from pathlib import Path

import yaml
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.events.process import ProcessExited
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import Action, LaunchContext, LaunchDescription

CONFIG_DIRECTORY = Path(__file__).parents[1] / "config"
RESTART_EXIT_CODE = 75
"""The exit code with which a node requests a respawn. Any other shuts the launch down."""
RESTART_DELAY_S = 2.0
ARGUMENTS = {
    "image": ("image", "The camera's color topic, raw or compressed; with several cameras, a comma-separated list"),
    "depth": ("depth", "Optional depth topic, aligned with the color image; with several cameras, a list"),
    "camera_info": ("", "The color camera's intrinsics topic; empty selects camera_info in the image's namespace"),
    "detections": ("", "An external detector's Detection2DArray topic, which replaces the built-in detector"),
    "cameras": ("", "Names for several cameras, such as front,wrist; each becomes a namespace"),
    "only": ("", "The nodes to start on this host: any of grounding, scene and the camera names; empty selects all"),
    "network": ("", "true lets other hosts reach the nodes and false prevents it; empty follows ROS's settings"),
    "speech": ("false", "Whether to transcribe the default microphone"),
    "audio": ("", "An audio topic to transcribe instead of a microphone"),
    "namespace": ("", "The namespace of the nodes and their topics"),
    "params_file": (str(CONFIG_DIRECTORY / "perception.yaml"), "The nodes' parameter file"),
    "rviz": ("false", "Whether to start rviz2"),
    "use_sim_time": ("false", "Whether to use the time published on /clock"),
}
"""The default and description of each launch argument."""
NODE_PARAMETERS = {
    "detector": "A YOLO checkpoint or a Hugging Face detection model",
    "device": "The inference device: auto, cpu, cuda or cuda:N",
    "preset": "The set of encoders: default, or light for small computers",
    "memory": "The SQLite file that stores the lessons",
    "starter": "false starts with no attribute or relation words",
    "target_frame": "The frame of target_pose",
    "log_sentences": "Whether sentences and replies are written to the ROS log",
    "microphone": "The input device to transcribe: its index, or a substring of its name",
    "wake_word": "The word that must begin a spoken sentence",
    "speak": "Whether to synthesize and play the replies",
    "autostart": "false leaves the nodes unconfigured, for a lifecycle manager",
}
ARGUMENTS |= {
    name: ("", f"{description}; empty selects the value in params_file")
    for name, description in NODE_PARAMETERS.items()
}
BOOLEAN_ARGUMENTS = ("starter", "log_sentences", "network", "speak", "autostart", "speech", "rviz", "use_sim_time")
PER_CAMERA_TOPICS = ("overlay", "response_cloud", "markers")


def parse_list(text: str) -> list[str]:
    """Return the items of a comma-separated list, which may be in brackets. An empty text gives [""]."""
    return [item.strip() for item in text.strip("[] ").split(",")]


def join_names(*names: str) -> str:
    """Return the last topic or namespace under the preceding ones, or unchanged if it is absolute."""
    return names[-1] if names[-1].startswith("/") else "/".join(filter(None, names))


def resolve_camera_topics(arguments: dict[str, str], cameras: list[str]) -> list[dict[str, str]]:
    """Return each camera's remappings for scene_node. A single relative topic applies to every camera.

    Raises:
        ValueError: A topic list does not have one entry per camera.
    """
    topic_lists = {name: parse_list(arguments[name]) for name in ("image", "depth", "camera_info", "detections")}
    for name, topics in topic_lists.items():
        if len(topics) == 1 and not topics[0].startswith("/"):
            topics *= len(cameras)
        if len(topics) != len(cameras):
            raise ValueError(f"{name} must list one topic for each of {len(cameras)} cameras, not {arguments[name]!r}")
    camera_remappings = [
        dict(zip(topic_lists, topics, strict=True)) for topics in zip(*topic_lists.values(), strict=True)
    ]
    for remappings in camera_remappings:
        image_prefix = "".join(remappings["image"].removesuffix("/compressed").rpartition("/")[:2])
        remappings["camera_info"] = remappings["camera_info"] or f"{image_prefix}camera_info"
        remappings["external_detections"] = remappings.pop("detections")
    return camera_remappings


def prepare_rviz_config(cameras: list[str]) -> str:
    """Return the path of the bundled rviz configuration, or of a temporary copy with displays for each camera."""
    if cameras == [""]:
        return str(CONFIG_DIRECTORY / "perception.rviz")
    config = yaml.safe_load((CONFIG_DIRECTORY / "perception.rviz").read_text())
    displays = config["Visualization Manager"]["Displays"]
    for template in [display for display in displays if display["Topic"]["Value"] in PER_CAMERA_TOPICS]:
        displays.remove(template)
        for camera in cameras:
            displays.append(camera_display := copy.deepcopy(template))
            camera_display["Name"] = f"{template['Name']}: {camera}"
            camera_display["Topic"]["Value"] = join_names(camera, template["Topic"]["Value"])
    with tempfile.NamedTemporaryFile("w", suffix=".rviz", delete=False) as file:
        yaml.safe_dump(config, file)
    atexit.register(Path(file.name).unlink)
    return file.name


def handle_node_exit(event: ProcessExited, _: LaunchContext) -> list[Action]:
    """Return a shutdown action, unless the node requested a respawn."""
    return [] if event.returncode == RESTART_EXIT_CODE else [Shutdown(reason=f"{event.process_name} has stopped")]


def create_node_actions(context: LaunchContext) -> list[Action]:
    """Return the nodes that the launch arguments select."""
    arguments = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS}
    flags = {name: IfCondition(arguments[name]).evaluate(context) for name in BOOLEAN_ARGUMENTS if arguments[name]}
    params_file = Path(arguments["params_file"]).expanduser()
    if not params_file.is_file():
        raise FileNotFoundError(f"there is no params_file at {params_file}")
    cameras, selection = parse_list(arguments["cameras"]), set(filter(None, parse_list(arguments["only"])))
    if unknown_names := selection - {"grounding", "scene", *cameras}:
        raise ValueError(f"only must list grounding, scene or camera names, not {', '.join(unknown_names)}")
    use_network = flags.get("network", True if selection else None)
    environment = {} if use_network is None else {"CTX_PERCEPTION_NETWORK": str(use_network).lower()}

    def create_node(
        executable: str,
        camera: str,
        parameter_names: list[str],
        fixed_parameters: dict[str, object],
        remappings: dict[str, str],
    ) -> Node:
        parameter_names = [name for name in (*parameter_names, "autostart", "use_sim_time") if arguments[name]]
        overrides = {name: flags.get(name, ParameterValue(arguments[name], value_type=str)) for name in parameter_names}
        return Node(
            package="ctx_perception",
            executable=executable,
            name=executable,
            namespace=join_names(arguments["namespace"], camera),
            parameters=[params_file, overrides | fixed_parameters],
            remappings=[(topic, remapped_topic) for topic, remapped_topic in remappings.items() if remapped_topic],
            additional_env=environment,
            output="screen",
            emulate_tty=True,
            respawn=True,
            respawn_delay=RESTART_DELAY_S,
            on_exit=handle_node_exit,
        )

    actions: list[Action] = []
    click_remappings = {}
    for camera, remappings in zip(cameras, resolve_camera_topics(arguments, cameras), strict=True):
        raw_topic = remappings["image"].removesuffix("/compressed")
        click_remappings[join_names(camera, "image_mouse_left")] = join_names(camera, f"{raw_topic}_mouse_left")
        scene_parameters = {"external_detector": True} if remappings["external_detections"] else {}
        if not selection or selection & {"scene", camera}:
            parameter_names = ["detector", "device", "preset"]
            actions.append(create_node("scene_node", camera, parameter_names, scene_parameters, remappings))
    if not selection or "grounding" in selection:
        grounding_parameters = {"cameras": ParameterValue(cameras, value_type=list[str])} if any(cameras) else {}
        parameter_names = ["memory", "starter", "target_frame", "log_sentences"]
        actions.append(create_node("grounding_node", "", parameter_names, grounding_parameters, click_remappings))
    uses_microphone = flags.get("speech") or arguments["microphone"]
    if uses_microphone or arguments["audio"] or flags.get("speak"):
        speech_parameters = {"microphone": "none"} if arguments["audio"] or not uses_microphone else {}
        parameter_names = ["microphone", "wake_word", "speak"]
        audio_remappings = {"audio": arguments["audio"]}
        actions.append(create_node("speech_node", "", parameter_names, speech_parameters, audio_remappings))
    if flags.get("rviz"):
        fixed_frame = join_names(arguments["namespace"].strip("/"), "ctx_view")
        actions.append(
            Node(
                package="rviz2",
                executable="rviz2",
                namespace=arguments["namespace"],
                arguments=["-d", prepare_rviz_config(cameras), "-f", fixed_frame],
                parameters=[{"use_sim_time": flags.get("use_sim_time", False)}],
            )
        )
    return actions


def generate_launch_description() -> LaunchDescription:
    """Return the argument declarations, and an action that creates the nodes from their values."""
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=create_node_actions)])
