"""One module per command, and the arguments that they share."""

from edge_ser.commands.arguments import (
    add_jobs_option,
    add_model_option,
    expand_paths,
    parse_positive_int,
)

__all__ = ["add_jobs_option", "add_model_option", "expand_paths", "parse_positive_int"]
