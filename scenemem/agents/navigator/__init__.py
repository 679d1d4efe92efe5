"""A navigator that needs no training: it plans on a memory, and learns its body from poses."""
