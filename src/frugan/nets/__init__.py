"""Generators and critics, with size, channels and width as arguments."""
