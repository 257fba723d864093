"""What a capable user would run instead. Each is a program that prints one line of JSON."""
