"""Tuned timeouts, periods and buffer sizes of the ROS nodes and tools."""

# main.py imports this module before it sets NumPy's thread count, so it may import only the standard library.
from dataclasses import dataclass


@dataclass(frozen=True)
class RosConfig:
    """Tuned parameters of the nodes' runtime, their inputs and the ROS client tools."""

    # Executor and lifecycle
    spin_timeout_s: float = 0.1
    """Longest wait for a callback, and therefore for the reaction to a stop signal."""
    shutdown_grace_period_s: float = 1.5
    """Time for which a node keeps spinning after a fatal error, to publish its diagnostics and error replies."""
    shutdown_timeout_s: float = 3.0
    """Limit on the cleanup that follows the grace period."""
    close_timeout_s: float = 60.0
    """Limit on deactivating a node, and on releasing its resources."""
    graph_poll_period_s: float = 0.25
    """Period of the checks for new or changed publishers."""

    # Diagnostics and logging
    diagnostics_period_s: float = 1.0
    """The watchdog counts each period as one second."""
    rate_window_s: float = 5.0
    """Sliding window of the reported rates and median durations."""
    log_throttle_period_s: float = 5.0

    # Watchdog
    warning_timeout_s: float = 10
    """Duration after which a running task is a warning."""
    stall_timeout_s: float = 60
    """Duration after which a running task is an error. On a loaded computer, a search takes 30 s."""
    restart_timeout_s: float = 180
    """Duration after which a running task causes a restart of the process."""
    background_timeout_multiplier: int = 4
    """Factor on those three timeouts for low-priority tasks, which a loaded computer starves."""
    persistent_failure_count: int = 3
    """Consecutive failures of a task that cause a restart, if they span `persistent_failure_duration_s`.

    Some errors, such as CUDA's, persist until the process exits.
    """
    persistent_failure_duration_s: float = 10.0
    error_report_duration_s: float = 5.0
    """Time for which a failure is reported as an error. Also the minimum interval between its log lines."""

    # Between grounding_node and scene_node
    worker_poll_period_s: float = 0.1
    """Period at which a waiting worker thread checks for a stop request or a fault."""
    max_scene_age_s: float = 3.0
    """Time without a new scene after which the latest is no longer used."""
    max_scene_lag_s: float = 2.0
    """A larger difference between a scene's stamp and the node's clock is a warning."""
    pending_response_period_s: float = 1.0
    """Time after which an unfinished request is answered with PENDING."""
    lost_response_timeout_s: float = 2.5
    """Time without any response after which the request is sent again from a new client."""
    response_timeout_s: float = 20.0
    """Time after which an unfinished request is canceled."""
    result_lifetime_s: float = 6.0
    """How long after its latest call a request's result is kept for a retry."""
    max_queued_requests: int = 8
    image_cache_size_bytes: int = 32 * 2**20
    """Size of scene_node's cache of recent frames, about 1 s at 640x480 and 30 Hz."""
    example_batch_size: int = 32
    """Limit on the examples in one message. Each is about 65 kB."""
    heap_trim_period_s: float = 30.0
    """Period at which scene_node releases free heap, if the support set has changed."""
    view_republish_period_s: float = 0.4
    """Period at which an unchanged scene's views are published again, for new subscribers."""

    # Camera input and TF
    depth_timeout_s: float = 0.05
    """Longest wait for the depth image that matches a color image."""
    stream_timeout_s: float = 1.0
    """Time without a message after which frames no longer wait for depth or for the external detector."""
    no_data_timeout_s: float = 3.0
    """Time without a usable message after which the diagnostics report a camera topic."""
    sync_buffer_size: int = 8
    """Number of depth images, and of detection arrays, that are kept for matching by timestamp."""
    external_detector_buffer_size: int = 15
    """Number of color images that may wait for the external detector's result."""
    tf_lookup_timeout_s: float = 0.1

    # Audio input
    max_queued_audio_blocks: int = 2000
    max_queued_audio_s: float = 600.0
    max_audio_block_s: int = 10
    """A longer message is split into blocks of this duration."""
    end_of_stream_timeout_s: float = 0.4
    """Delay of the next audio block that ends an utterance, as when a push-to-talk key is released."""
    no_audio_timeout_s: float = 3.0
    """Time without audio after which the diagnostics report it and the microphone is reopened."""
    audio_arrival_history_s: float = 60.0
    """Duration of audio for which block arrival times are kept, to timestamp utterances."""
    max_playback_duration_s: float = 60.0
    """Continuous playback mutes the input, and is an error beyond this duration."""

    # Client tools
    probe_discovery_delay_s: float = 1.0
    """Wait for further publishers before the camera probe selects a topic."""
    probe_timeout_s: float = 7.0
    """Covers two DDS participant announcements, which repeat every 3 s after the initial ones."""
    probe_measurement_duration_s: float = 1.0
    client_timeout_s: float = 180.0
    """Default timeout of the demo client's waits."""
    client_image_period_s: float = 0.2
    """Period at which the demo client republishes its image."""
    client_image_stamp_gap_s: int = 60
    """Gap between the timestamps of successive demo images, so that no track continues from one to the next."""
    process_stop_timeout_s: float = 30
    """Wait for a signaled child node to exit before it is killed."""


ROS_CONFIG = RosConfig()
