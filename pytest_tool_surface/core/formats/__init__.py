"""Reading and writing the text of lock files, plans and reports."""
