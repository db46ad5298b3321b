"""What a call raises, and what it warns of."""


class Error(Exception):
    """Bad input, or work past a limit.

    `kind` is "input", "file", "limit" or "wrong_schedule". `hint` says what would work, `key` names the option at
    fault, and `file` and `line` the place in an input; each is None where it is not known.
    """

    __module__ = "collsim"

    def __init__(
        self,
        text: str,
        kind: str = "input",
        hint: str | None = None,
        key: str | None = None,
        file: str | None = None,
        line: int | None = None,
    ) -> None:
        super().__init__(text)
        self.kind, self.hint, self.key, self.file, self.line = kind, hint, key, file, line


class Note(UserWarning):
    """What a call assumed or left out, or what may mislead."""

    __module__ = "collsim"
