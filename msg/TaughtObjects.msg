# A revision of the support set. A receiver gets the examples that it lacks from the get_examples service.

string revision      # Equal revisions hold equal examples
uint64[] example_ids # Of every active example, oldest first
Example[] examples   # Only those that were added since the previous message, up to a size limit
