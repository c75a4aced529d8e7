"""Reading openPMD series, in BP or HDF5, under openPMD-api's names.

Data is valid as soon as a call returns, and every read checks coverage::

    import hyperslab.openpmd as io

    with io.Series("sim_%T.bp", io.Access.read_only) as series:
        for number, iteration in series.iterations.items():
            field = iteration.meshes["E"]["y"]
            print(number, iteration.time, field[:, :, :].max() * field.unit_SI)
"""

from hyperslab.openpmd._component import Record_Component, WrittenChunkInfo
from hyperslab.openpmd._iteration import Iteration, ParticleSpecies
from hyperslab.openpmd._record import Mesh, Record
from hyperslab.openpmd._series import Access, Series
from hyperslab.openpmd._viewer import time_series

#: The name that openPMD-api had for `Access` before 0.12.
Access_Type = Access
Mesh_Record_Component = Record_Component

__all__ = [
    "Access",
    "Access_Type",
    "Iteration",
    "Mesh",
    "Mesh_Record_Component",
    "ParticleSpecies",
    "Record",
    "Record_Component",
    "Series",
    "WrittenChunkInfo",
    "time_series",
]
