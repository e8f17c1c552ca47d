# The words that the robot knows, as a prior for speech recognition.

string[] names      # Of objects: the detector's and the taught ones
string[] attributes
string[] relations
string[] taught     # Those of any kind that a person has taught, oldest first
