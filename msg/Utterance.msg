std_msgs/Header header # The stamp says when the sentence began, on the camera's clock; zero means now
string data
