"""The checks of `./dev lint`. Each takes a Project and returns the problems that it found."""
