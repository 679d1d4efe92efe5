"""ROS 1 and ROS 2 bags: a topic of images, with poses from tf or from a topic of their own."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from scenemem.data.importers import pairing
from scenemem.data.importers.capture import Capture, Doubt, Format, left_out
from scenemem.data.importers.folders import entry, files_ending
from scenemem.data.importers.frame_tree import FrameTree, frame_of, time_of
from scenemem.data.importers.options import ImportOptions
from scenemem.data.importers.pictures import DepthMap, Picture
from scenemem.data.importers.video import Reel
from scenemem.data.lens import Lens
from scenemem.extras import needs

_SUFFIXES = ".bag", ".mcap", ".db3"
_POSES = "Odometry", "PoseStamped", "PoseWithCovarianceStamped", "TransformStamped"
_DEPTH = {"16uc1": "u2", "32fc1": "f4"}
_CHANNELS = {"rgb8": [0, 1, 2], "rgba8": [0, 1, 2], "bgr8": [2, 1, 0], "bgra8": [2, 1, 0]}
_CHANNELS |= {"mono8": [0, 0, 0], "8uc1": [0, 0, 0], "8uc3": [2, 1, 0]}


class _Bag:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._opened() as reader:
            self.kinds = {
                each.topic: each.msgtype.rpartition("/")[2]
                for each in reader.connections
                if each.msgcount
            }

    def topics(self, *kinds: str) -> list[str]:
        return [topic for topic, kind in self.kinds.items() if kind in kinds]

    def messages(self, *topics: str) -> Iterator[tuple[str, Any]]:
        with self._opened() as reader:
            chosen = [each for each in reader.connections if each.topic in topics]
            for connection, _, data in reader.messages(chosen) if chosen else ():
                yield connection.topic, reader.deserialize(data, connection.msgtype)

    def first(self, topic: str) -> Any:
        return next(self.messages(topic))[1]

    def pictures(self, topic: str) -> tuple[list[Picture], np.ndarray]:
        """With their times."""

        def loaders() -> Iterator[Callable[[], Any]]:
            return (partial(_pixels, message) for _, message in self.messages(topic))

        times = np.array([time_of(message) for _, message in self.messages(topic)])
        return Reel(loaders, len(times)).pictures(), times

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with needs("ros"):
            from rosbags import highlevel, rosbag1, rosbag2, serde, typesys
        types = typesys.get_typestore(typesys.Stores.LATEST)
        faults = (
            highlevel.AnyReaderError,
            rosbag1.ReaderError,
            rosbag2.ReaderError,
            serde.SerdeError,
        )
        try:
            with highlevel.AnyReader([self._path], default_typestore=types) as reader:
                yield reader
        except (*faults, UnicodeDecodeError) as error:
            raise ValueError(f"cut, damaged or not a bag ({error})") from error


def find(folder: Path) -> list[Path]:
    found = files_ending(folder, _SUFFIXES)
    return [folder] if found and entry(folder, "metadata.yaml") else found


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    bag = _Bag(path)
    if unknown := set(options.topic) - bag.kinds.keys():
        raise ValueError(f"it has no topic {min(unknown)}; it has {', '.join(bag.kinds)}")
    firsts = {topic: bag.first(topic) for topic in bag.topics("Image", "CompressedImage")}
    ranging = [t for t, first in firsts.items() if getattr(first, "encoding", "").lower() in _DEPTH]
    colours = [topic for topic in firsts if topic not in ranging and "depth" not in topic.lower()]
    topic = _one(colours, options, "images")
    camera, (pictures, stamps) = frame_of(firsts[topic]), bag.pictures(topic)
    kept, poses, is_optical = _poses(bag, camera, stamps, options)
    if not len(kept):
        raise ValueError(f"no image of {topic} was taken near the time of a pose")
    lost = [f"{stamp:.3f} s" for stamp in np.delete(stamps, kept)]
    depth: list[DepthMap | None] = [None] * len(kept)
    for aligned in [each for each in ranging if frame_of(firsts[each]) == camera][:1]:
        maps, times = bag.pictures(aligned)
        near = pairing.by_time(times, stamps[kept], blend=False)
        for view, row in zip(near.images, near.rows, strict=True):
            depth[view] = DepthMap(maps[row])
    lens = None if options.intrinsics else _lens(bag, topic, camera)
    yield Capture(
        [pictures[index] for index in kept],
        poses,
        [lens] * len(kept) if lens else None,
        depth,
        notes=left_out(path, "for want of a pose", lost),
        doubt=Doubt(assume=is_optical),
    )


def _one(topics: Sequence[str], options: ImportOptions, what: str) -> str:
    chosen = [topic for topic in topics if topic in options.topic] or topics
    if not chosen:
        raise ValueError(f"it has no topic of {what}")
    if len(chosen) > 1:
        raise ValueError(f"{', '.join(chosen)} all hold {what}; choose one with --topic")
    return chosen[0]


def _poses(
    bag: _Bag, camera: str, stamps: np.ndarray, options: ImportOptions
) -> tuple[np.ndarray, np.ndarray, bool]:
    """The images that have a pose, those poses, and whether they are an optical frame's."""
    tree, tracks = FrameTree(), defaultdict(list)
    for topic, message in bag.messages(*bag.topics("TFMessage", "tfMessage", *_POSES)):
        for link in getattr(message, "transforms", ()):
            tree.add(link, link.child_frame_id, fixed="static" in topic)
        if bag.kinds[topic] in _POSES:
            tracks[topic].append(message)
    if not tree.moves(camera) or tracks.keys() & set(options.topic):
        track = tracks[_one(list(tracks), options, "poses, and no tf leads to its camera")]
        body = getattr(track[0], "child_frame_id", "").lstrip("/")
        if body not in tree.lineage(camera):
            tree, body, camera = FrameTree(), "body", "body"
        tree.cut(body)
        for message in track:
            tree.add(message, body)
    return *tree.poses(camera, stamps), "optical" in camera


def _lens(bag: _Bag, topic: str, camera: str) -> Lens | None:
    infos = {each: bag.first(each) for each in bag.topics("CameraInfo")}
    beside = [each for each in infos if topic.startswith(each.rpartition("/")[0] + "/")]
    named = sorted(beside, key=len, reverse=True) or [
        t for t in infos if frame_of(infos[t]) == camera
    ]
    if not named:
        return None
    info = infos[named[0]]
    # ROS 1 has these fields in capitals.
    k, d, p = (getattr(info, name if hasattr(info, name) else name.upper()) for name in "kdp")
    if not np.any(k):
        return None
    if "rect" in topic and np.any(p):
        return Lens.from_opencv(info.width, info.height, p.reshape(3, 4))
    fisheye = info.distortion_model in ("equidistant", "fisheye")
    return Lens.from_opencv(info.width, info.height, k.reshape(3, 3), d, fisheye)


def _pixels(message: Any) -> np.ndarray | bytes:
    if not hasattr(message, "encoding"):
        return message.data.tobytes()
    encoding, rows = message.encoding.lower(), message.data.reshape(message.height, message.step)
    if encoding in _DEPTH:
        kind = np.dtype(("<", ">")[bool(message.is_bigendian)] + _DEPTH[encoding])
        return rows[:, : message.width * kind.itemsize].copy().view(kind)
    if encoding not in _CHANNELS:
        raise ValueError(f"images encoded as {message.encoding} cannot be imported")
    count = 4 if "a" in encoding else len(set(_CHANNELS[encoding]))
    return rows[:, : message.width * count].reshape(len(rows), -1, count)[..., _CHANNELS[encoding]]


FORMAT = Format("ROS bags", find, read, _SUFFIXES, ("topic", "depth_scale"), single_file=True)
