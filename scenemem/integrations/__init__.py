"""The memory in other people's environments and learners."""
