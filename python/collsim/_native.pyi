from collections.abc import Callable

VERSION: str

def call(
    name: str,
    options: str,
    format: str,
    wishes: dict[str, bool],
    program: list[str],
    progress: Callable[[str, float], object] | None,
) -> tuple[str, list[str], list[str], str | None]: ...
def help(name: str) -> tuple[str, list[tuple[str, str]]]: ...
def main(program: list[str], arguments: list[str]) -> int: ...
