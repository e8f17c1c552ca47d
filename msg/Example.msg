# A positive or negative example of a taught object.

uint64 id
string name
bool positive
Appearance appearance
string[] context # The detector's classes of the other objects in view
float64[4] place # The box, as fractions of the image's width and height
string lesson    # Id of the spoken lesson. The views collected for that lesson share it
