"""`rtavsr serve`: the page, the event stream, and the Vosk and Wyoming protocols."""
