"""Tables of text as people save them, for the readers of graphs and of measurements."""
