"""Other programs' formats. Each reader gives captures: frames with the file's own poses."""
