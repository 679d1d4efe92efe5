"""AirSim's recordings. A pose is the vehicle's, with x forward and z down."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from scenemem.data.importers import footage, tables, trajectory
from scenemem.data.importers.capture import Capture, Format
from scenemem.data.importers.folders import files_named
from scenemem.data.importers.options import ImportOptions

_COLOUR = re.compile(r"_0_\d+\.\w+$")  # img_VEHICLE_CAMERA_TYPE_TIME.png, where type 0 is colour.


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    table = tables.read_table(path)
    if not table.images:
        raise ValueError("it has no column ImageFile")
    taken = [cell.split(";") for cell in table.images]
    table = replace(table, images=[next(filter(_COLOUR.search, each), each[0]) for each in taken])
    capture = trajectory.posed(table, footage.pair(path, table, options.images), options)
    note = f"{path}: poses are the vehicle's; the log does not say where its camera is mounted"
    yield trajectory.usually(capture)._replace(notes=[*capture.notes, note])


FORMAT = Format("AirSim", files_named(r"airsim_rec\.txt"), read, options=("images",), axes="ned")
