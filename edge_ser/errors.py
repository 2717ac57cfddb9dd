"""The exception for errors in user input."""


class EdgeSerError(ValueError):
    """Invalid input. The message is one line that names the file or setting, and the remedy."""
