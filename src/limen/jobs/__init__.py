"""Each command as a function: sample, learn, map over blocks, sum up. Knows nothing of the terminal."""
