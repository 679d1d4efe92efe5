import tyro


def view(
    weights: str = "collector",
    /,
    data: str | None = None,
    scene: int = 0,
    host: str = "127.0.0.1",
    port: int = 8080,
) -> None:
    """Serve a page that shows a memory as it grows.

    Args:
        weights: A scene model or an agent: a run's folder, a weights file or a shipped name.
        data: Step through this HDF5 dataset or simulated set, in place of a maze to drive in.
        scene: The first scene or maze.
        host: Where to listen. The page has no password, so anyone who reaches it can use it.
        port: If it is taken, the next free one is used.
    """
    if not 0 < port < 65_536:
        raise ValueError(f"port must be from 1 to 65535, not {port}")

    from scenemem.viz.tours import open_tour
    from scenemem.viz.viewer import Viewer

    viewer = Viewer(*open_tour(weights, data), scene, host, port)
    print(f"Open {viewer.url} in a browser. Ctrl-C stops.", flush=True)
    viewer.run()


def main(arguments: list[str]) -> None:
    tyro.cli(view, args=arguments, prog="scenemem view")
