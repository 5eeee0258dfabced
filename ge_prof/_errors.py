"""The package's exceptions. Their messages give the cause and the remedy."""


class Error(Exception):
    """The base of ge_prof's exceptions."""


class ConfigError(Error):
    """The config is unreadable or wrong, or a folder that it names is unusable."""


class CollectorError(Error):
    """The collector is missing or incomplete, or it refused to start."""
