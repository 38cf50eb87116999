"""Two winners of the microRTS competition, rebuilt from a description of their behaviour."""
