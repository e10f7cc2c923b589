"""From what the user passes to a table of plain numbers."""
