import enum


class ErrorCode(enum.IntEnum):
    """The kind of a failure. The numbers are those of TensorFlow's status codes."""

    CANCELLED = 1
    INVALID_ARGUMENT = 3
    NOT_FOUND = 5
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    OUT_OF_RANGE = 11
    UNIMPLEMENTED = 12
    INTERNAL = 13
    DATA_LOSS = 15


class Error(Exception):
    """What Weir raises. The message names the file, node or input, and what was expected."""

    __module__ = "weir"

    def __init__(self, message: str, code: int = ErrorCode.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = ErrorCode(code)
