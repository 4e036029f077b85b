"""The exceptions that users are meant to see, one subclass per kind of cause."""

import difflib
from collections.abc import Iterable, Sequence

_MAX_LISTED_DETAILS = 200


class UserError(Exception):
    """An error that the user can fix.

    Attributes:
        message: The cause. It may quote the user's text, and is never rewritten.
        hint: The remedy, in the terms of the Python API. Parameters are in backticks, as in
            "Choose another `out`, or pass `overwrite=True`." The command line spells them as flags.
        details: One line per affected item, so that all can be fixed at once.
    """

    def __init__(self, message: str = "", *, hint: str = "", details: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.details = tuple(details)

    def __str__(self) -> str:
        return self.format_message(self.hint)

    def format_message(self, hint: str) -> str:
        """Returns the full text, with `hint` as the interface's spelling of the remedy."""
        return format_error_list(f"{self.message} {hint}".strip(), self.details)


class ParameterError(UserError):
    """An argument, or a combination of arguments, is invalid."""


class RecipeError(UserError):
    """A recipe or one of its settings is invalid."""


class DatasetError(UserError):
    """An image, a mask or a tag file cannot be used."""


class CheckpointError(UserError):
    """Pretrained or trained weights are missing, corrupt or incompatible."""


class ArtifactError(UserError):
    """Something that wsseg stored is incomplete, corrupt or of a later format."""


class OutputExistsError(UserError):
    """Writing the output would replace existing files."""


class StorageError(UserError):
    """A location cannot be used: it is locked, full, not writable or past a size limit."""


class ExecutionError(UserError):
    """A computation failed: training diverged, memory ran out, or a worker or Beam stopped."""


class CancelledError(Exception):
    """The progress callback cancelled the call. Repeating the call resumes it."""


def format_error_list(heading: str, errors: Sequence[str]) -> str:
    """Returns `heading` followed by one indented line per error, truncated after 200."""
    lines = [f"  {error}" for error in errors[:_MAX_LISTED_DETAILS]]
    if len(errors) > _MAX_LISTED_DETAILS:
        lines.append(f"  ... and {len(errors) - _MAX_LISTED_DETAILS} more")
    return "\n".join([heading, *lines])


def suggest_match(word: str, choices: Iterable[str]) -> str:
    """Returns a sentence that suggests the closest of `choices`, or all if none is close."""
    choices = sorted(choices)
    closest = difflib.get_close_matches(word, choices, n=1)
    if closest:
        return f"Did you mean '{closest[0]}'?"
    return f"Choose from: {', '.join(choices)}."
