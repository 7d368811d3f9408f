"""Infrastructure for all layers: exceptions, input validation, threading and compilation."""
