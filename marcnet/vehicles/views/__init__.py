"""Cars in figures and on the web page."""
