"""Tag tables: delimited text, workbooks and JSON Lines that list each image's tags."""
