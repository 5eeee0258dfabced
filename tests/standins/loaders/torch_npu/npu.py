_state = {"device": 0, "is_initialized": False}


def is_initialized():
    return _state["is_initialized"]


def _lazy_init():
    _state["is_initialized"] = True


def _get_device_index(device, optional=False):
    return int(str(device).rpartition(":")[2])


def current_device():
    _lazy_init()
    return _state["device"]


def set_device(device):
    _lazy_init()
    _state["device"] = _get_device_index(device, optional=True)
