"""Results laid out for people: terminal text, HTML and charts."""
