"""Many questions: in order, resumable, on one machine or on Ray."""
