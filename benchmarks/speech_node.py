"""Measures speech_node's latency over ROS: alone, and while the other two nodes process a moving 30 Hz camera.

python -m benchmarks.speech_node VIDEO
"""

from __future__ import annotations

import argparse
import itertools
import re
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from benchmarks import speech_commands
from benchmarks.speech import BLOCK_SAMPLES, VOICES, synthesize_speech
from ctx_perception.ros.runtime import environment
from ctx_perception.sensors import frame_sources
from ctx_perception.sensors.capture import CameraTopics
from ctx_perception.speech.audio_io import SAMPLE_RATE_HZ

NAMESPACE = "benchmark"
TRAILING_SILENCE_S = 3
FRAME_COUNT = 150


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("video")
    video = parser.parse_args().video
    environment.use_isolated_domain()
    import ctx_perception.msg as msg
    from sensor_msgs.msg import Image
    from std_msgs.msg import Float32MultiArray

    from ctx_perception.ros.conversions import images
    from ctx_perception.ros.tools.demo_client import DemoClient
    from ctx_perception.ros.tools.node_process import NodeProcess

    sentences = speech_commands.generate_split("report", 1).commands
    clips = [
        synthesize_speech(f"Robot, {sentence}", voice)
        for sentence, voice in zip(sentences, itertools.cycle(VOICES), strict=False)
    ]
    with ExitStack() as cleanup:
        directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))

        def start_node(name: str, **parameters: object) -> NodeProcess:
            cleanup.callback(
                (node := NodeProcess(name, NAMESPACE, directory / f"{name}.log", **parameters)).stop_process
            )
            return node

        speech_node = start_node("speech_node", microphone="none")
        client = cleanup.enter_context(closing(DemoClient(NAMESPACE, [speech_node])))
        audio_publisher, arrival_times = client.node.create_publisher(Float32MultiArray, "audio", 100), []
        client.node.create_subscription(
            msg.Utterance, "utterance", lambda _: arrival_times.append(time.monotonic()), 10
        )
        client.wait_until(audio_publisher.get_subscription_count, "speech_node")

        def measure_latency(label: str) -> None:
            latencies_s = []
            for clip in clips:
                samples, start_time = (
                    np.pad(clip, (SAMPLE_RATE_HZ // 2, TRAILING_SILENCE_S * SAMPLE_RATE_HZ)),
                    time.monotonic(),
                )
                arrival_times.clear()
                for end in itertools.takewhile(
                    lambda _: not arrival_times, range(BLOCK_SAMPLES, len(samples), BLOCK_SAMPLES)
                ):
                    time.sleep(max(start_time + end / SAMPLE_RATE_HZ - time.monotonic(), 0))
                    audio_publisher.publish(Float32MultiArray(data=samples[end - BLOCK_SAMPLES : end].tolist()))
                latencies_s += [
                    arrival_time - start_time - 0.5 - len(clip) / SAMPLE_RATE_HZ for arrival_time in arrival_times[:1]
                ]
            median, p90, maximum = np.percentile(latencies_s, [50, 90, 100])
            print(f"{label}: median {median:.2f} s, p90 {p90:.2f} s, max {maximum:.2f} s, of {len(latencies_s)}")

        measure_latency("alone")
        resident_kb = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{speech_node.process.pid}/status").read_text())[1]
        print(f"speech_node's resident memory: {int(resident_kb) / 1024:.0f} MB")
        start_node("scene_node")
        start_node("grounding_node", memory=directory / "memory.db")
        captures = itertools.islice(frame_sources.read_frames(video, CameraTopics()), FRAME_COUNT)
        image_messages = itertools.cycle([images.to_image_message(capture.image, "bgr8") for capture in captures])
        image_publisher = client.node.create_publisher(Image, "image", 1)
        client.node.create_timer(1 / 30, lambda: image_publisher.publish(next(image_messages)))
        client.wait_until(lambda: client.latest_scene, "a scene")
        measure_latency("with the camera nodes")


if __name__ == "__main__":
    main()
