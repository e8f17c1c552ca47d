# The defaults of every parameter. To change them, copy this file and pass it as params_file:=<path>.
# A launch argument of the same name overrides the file. docs/nodes.md describes each parameter.

/**/scene_node:
  ros__parameters:
    autostart: true
    detector: yolo11n.pt
    device: auto
    confidence: 0.0
    preset: default
    head: ""
    external_detector: false
    class_names: [""]
    prefer_compressed: false
    check_frames: true
    max_rate: 0.0

/**/grounding_node:
  ros__parameters:
    autostart: true
    memory: ""
    starter: true
    grounding: default
    cameras: [""]
    target_frame: ""
    click_lifetime: 15.0
    log_sentences: false

/**/speech_node:
  ros__parameters:
    autostart: true
    microphone: ""
    sample_rate: 16000
    channels: 1
    wake_word: robot
    model: openai/whisper-base.en
    device: cpu
    speak: false
    speaker: ""
    voice: en_US-ljspeech-medium
