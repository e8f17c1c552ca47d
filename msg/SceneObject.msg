# An object in a scene.

string label                 # The taught name, else the detector's, else empty
string base_label            # The detector's name, or empty
float32 score                # Confidence in label, 0 to 1
float64[4] box               # x1, y1, x2, y2 in pixels
int64 track_id               # -1 if it has no track
bool taught
bool has_position            # False without depth
geometry_msgs/Point position # Meters in the camera's optical frame
geometry_msgs/Vector3 size   # Width, height and visible depth, in meters
Guess[] guesses              # Over the taught classes, best first
sensor_msgs/Image mask       # mono8, spanning box; 0 x 0 if the detector gives no masks
