import tyro


def view(
    what: str = "collector",
    /,
    data: str | None = None,
    scene: int = 0,
    model: str | None = None,
    host: str = "127.0.0.1",
    port: int = 8080,
) -> None:
    """Serve a page to fly through a saved memory, or to watch one grow.

    Args:
        what: A memory's file; or a scene model or an agent: a run's folder, a weights file or a
            shipped name; or navigator.
        data: Step through this HDF5 dataset or simulated set, in place of a maze to drive in.
        scene: The first scene or maze; of a batched memory, the scene to fly through.
        model: A memory's model, if it is no longer where the memory's file says.
        host: Where to listen. The page has no password, so anyone who reaches it can use it.
        port: If it is taken, the next free one is used.
    """
    if not 0 < port < 65_536:
        raise ValueError(f"port must be from 1 to 65535, not {port}")

    from scenemem.viz import tours
    from scenemem.viz.viewer import FlyViewer, Viewer

    viewer: FlyViewer | Viewer
    if tours.format_of(what) == "memory":
        if data is not None:
            raise ValueError("--data goes with a model, not with a saved memory")
        viewer = FlyViewer(tours.open_memory(what, model, scene), host, port)
    elif model is not None:
        raise ValueError(f"--model goes with a saved memory, and {what} is not one")
    else:
        viewer = Viewer(*tours.open_tour(what, data), scene, host, port)
    print(f"Open {viewer.url} in a browser. Ctrl-C stops.", flush=True)
    viewer.run()


def main(arguments: list[str]) -> None:
    tyro.cli(view, args=arguments, prog="scenemem view")
