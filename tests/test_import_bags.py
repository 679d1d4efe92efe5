"""Bags written by the rosbags library."""

import io

import numpy as np
import pytest
from captures import EPOCH, FORWARD_LEFT_UP, assert_same, camera_matrix, place_and_turn, true_walk
from PIL import Image

from scenemem.data.importers.convert import read_scenes

pytest.importorskip("rosbags")
from rosbags import rosbag1, rosbag2, typesys

MOUNT = np.linalg.inv(FORWARD_LEFT_UP) + 0.2 * np.eye(4, k=3)


class Recorder:
    def __init__(self, version):
        self.version, self.log = version, []
        stores = typesys.Stores
        self.types = typesys.get_typestore(stores.ROS1_NOETIC if version == 1 else stores.LATEST)
        definition = "geometry_msgs/TransformStamped[] transforms"
        self.types.register(typesys.get_types_from_msg(definition, "tf2_msgs/msg/TFMessage"))

    def make(self, kind, *fields):
        return self.types.types[kind.replace("/", "/msg/")](*fields)

    def header(self, second, frame):
        stamp = self.make("builtin_interfaces/Time", EPOCH + second, 0)
        return self.make("std_msgs/Header", *[0] * (self.version == 1), stamp, frame)

    def motion(self, kind, vector, pose):
        x, y, z, *turn = place_and_turn(pose)
        parts = (
            self.make(f"geometry_msgs/{vector}", x, y, z),
            self.make("geometry_msgs/Quaternion", *turn),
        )
        return self.make(f"geometry_msgs/{kind}", *parts)

    def tf(self, topic, second, parent, child, pose):
        fields = self.header(second, parent), child, self.motion("Transform", "Vector3", pose)
        self.add(
            topic, "tf2_msgs/TFMessage", [self.make("geometry_msgs/TransformStamped", *fields)]
        )

    def image(self, topic, second, encoding, pixels):
        fields = 72, 96, encoding, 0, pixels[0].nbytes, np.frombuffer(pixels.tobytes(), np.uint8)
        self.add(topic, "sensor_msgs/Image", self.header(second, "eye_optical"), *fields)

    def add(self, topic, kind, *fields):
        self.log.append((topic, self.make(kind, *fields)))

    def save(self, path):
        opened = rosbag1.Writer(path) if self.version == 1 else rosbag2.Writer(path, version=8)
        pack = self.types.serialize_ros1 if self.version == 1 else self.types.serialize_cdr
        with opened as writer:
            kinds = {topic: message.__msgtype__ for topic, message in self.log}
            links = {t: writer.add_connection(t, k, typestore=self.types) for t, k in kinds.items()}
            for number, (topic, message) in enumerate(self.log):
                writer.write(links[topic], number + 1, pack(message, kinds[topic]))


@pytest.mark.parametrize(("version", "source"), [(1, "tf"), (2, "tf"), (2, "odometry")])
def test_a_camera_is_followed_through_its_mount(tmp_path, version, source):
    true, bag = true_walk(), Recorder(version)
    bag.tf("/tf_static", 0, "base_link", "eye_optical", MOUNT)
    region = bag.make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    lens = (
        "plumb_bob",
        np.zeros(5),
        camera_matrix().ravel(),
        np.zeros(9),
        np.zeros(12),
        0,
        0,
        region,
    )
    bag.add(
        "/eye/camera_info", "sensor_msgs/CameraInfo", bag.header(0, "eye_optical"), 72, 96, *lens
    )
    for second, body in enumerate(true.poses @ np.linalg.inv(MOUNT)):
        bag.image("/eye/image_raw", second, "bgr8", true.images[second, ..., ::-1])
        bag.image("/eye/depth", second, "32FC1", true.depth[second])
        if source == "tf":
            bag.tf("/tf", second, "odom", "base_link", body)
            continue
        still = [bag.make("geometry_msgs/Vector3", 0, 0, 0)] * 2
        twist = bag.make(
            "geometry_msgs/TwistWithCovariance",
            bag.make("geometry_msgs/Twist", *still),
            np.zeros(36),
        )
        pose = bag.make(
            "geometry_msgs/PoseWithCovariance", bag.motion("Pose", "Point", body), np.zeros(36)
        )
        bag.add("/odom", "nav_msgs/Odometry", bag.header(second, "odom"), "base_link", pose, twist)
    bag.save(tmp_path / ("run.bag" if version == 1 else "run"))
    (scene,) = read_scenes([tmp_path])
    assert_same(scene, true, "intrinsics", "depth")


def test_two_cameras_need_a_choice_and_a_bare_pose_is_read_by_the_pictures(tmp_path, refused):
    true, bag = true_walk(), Recorder(1)
    for second, body in enumerate(true.poses @ FORWARD_LEFT_UP):
        Image.fromarray(true.images[second]).save(encoded := io.BytesIO(), "png")
        data = np.frombuffer(encoded.getvalue(), np.uint8)
        bag.add("/front", "sensor_msgs/CompressedImage", bag.header(second, "cam"), "png", data)
        bag.image("/rear", second, "rgb8", 0 * true.images[0])
        pose = bag.motion("Pose", "Point", body)
        bag.add("/pose", "geometry_msgs/PoseStamped", bag.header(second, "map"), pose)
    bag.save(path := tmp_path / "run.bag")
    assert "choose one with --topic" in refused("import", path, "--out", tmp_path / "a.h5")
    (scene,) = read_scenes([path], topic=["/front"])
    assert_same(scene, true)
    path.write_bytes(path.read_bytes()[:5000])
    assert "cut, damaged" in refused("import", path, "--out", tmp_path / "a.h5")
