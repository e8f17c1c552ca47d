string name
float32 probability
