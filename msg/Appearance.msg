# The features of one example, from one preset's encoders.

string encoder
uint8[] data # The arrays of ctx_perception.common.support_set.Appearance, as safetensors
