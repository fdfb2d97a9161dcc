"""Tables, files and pictures made from records. Formatting only."""
