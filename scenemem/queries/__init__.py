"""Questions to a memory: maps, places and routes. They need a protocol, not a model."""
