# A frame and the objects detected in it. It carries its own pixels, so that an answer never mixes frames.

std_msgs/Header header       # The image's
SceneObject[] objects
SceneObject[] candidates     # Unlabeled low-confidence boxes
string revision              # Of the TaughtObjects that the frame was processed with
string encoder               # The encoders whose examples this camera can use
bool complete                # False while the search for taught objects lags behind the stream
float32 camera_silence       # For a frame that is processed again: seconds since the camera's last frame
string[] classes             # The detector's class names
sensor_msgs/Image image      # bgr8
sensor_msgs/Image depth      # 32FC1 in meters; 0 x 0 without depth
float64[9] intrinsics        # The camera matrix, row-major; zeros without depth
uint64 image_id              # Refers to image in the recognize service
