"""The web page's files, and the JSON that it reads."""
