"""Where is this thing? Each kept view is searched for blobs like an example, and the blobs of
all views are joined into things."""
