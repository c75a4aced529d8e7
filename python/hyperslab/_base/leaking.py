"""Keeping an object from ever being freed."""


def abandon(thing: object) -> None:
    """Never free it, even at exit.

    The destructors of ADIOS2 and HDF5 write to the file, and end the process if that fails.
    """
    import ctypes

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))
