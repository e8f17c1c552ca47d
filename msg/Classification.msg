# The few-shot prediction for one box, and the terms of its score for one taught name.

string label              # The taught name that the box gets, or empty
Guess[] guesses
string[] rejected_labels  # Names that a negative example rules out
float32 similarity        # Cosine similarity to the nearest example of the name
float32 name_logit        # The name's contribution to the logit
float32[] context_logits  # The contribution of each word of the request's context
