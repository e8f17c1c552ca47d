# The answer to one sentence.

std_msgs/Header header         # Of the image that the answer is about
string status                  # learned, forgotten, found, ambiguous, not_found, guessed, yes, no, told,
                               # unknown_word, not_understood, no_image or error
string sentence                # As heard
string text                    # One speakable sentence
string logic                   # The lambda term
float32 score                  # 0 to 1
SceneObject[] matches          # Best first
sensor_msgs/Image response_map # 32FC1, 0 to 1, of the image's size
SceneObject[] landmarks        # The landmarks of the sentence's relations
string camera                  # The namespace of the camera that answered; empty if it is the node's own
