"""Small helpers that know nothing of models: text, limits, threads and progress."""
