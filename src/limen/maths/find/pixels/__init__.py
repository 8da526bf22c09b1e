"""What find does only for the pixels of a scene."""
