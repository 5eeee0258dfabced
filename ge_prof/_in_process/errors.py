"""The package's exceptions. Their messages give the cause and the remedy."""


class Error(Exception):
    """The base of ge_prof's exceptions."""


class ConfigError(Error):
    """The config is unreadable or wrong, or a folder that it names is unusable."""


class CollectorError(Error):
    """The collector is missing or incomplete, or it refused to start."""


def describe_failure(outcome: object) -> "str | None":
    """How an exception or a return code reads, or None if it is no failure."""
    if isinstance(outcome, GeneratorExit):  # its consumer had had enough
        return None
    if not isinstance(outcome, BaseException):
        return None if outcome is None or outcome == 0 else f"code {outcome}"
    try:
        message = str(outcome).replace("\0", "\ufffd")
    except Exception:
        message = ""
    return f"{type(outcome).__name__}: {message}" if message else type(outcome).__name__
