"""`python -m benchmarks`: times what users do."""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from precompute.network.spec import DEFAULT_MODEL

PARTS = (
    "atlas", "stages", "indices", "probes", "browser", "users", "scale", "sources", "feeding", "host", "cluster",
    "memory", "tour", "words", "opponent", "describe",
)  # fmt: skip


def main() -> None:
    command = argparse.ArgumentParser(prog="python -m benchmarks", description="Time what users do.")
    command.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    command.add_argument("--images", type=Path, help="a folder of photos (default: the built-in sample)")
    command.add_argument("--model", default=DEFAULT_MODEL, help="timm names, separated by commas")
    command.add_argument("--count", type=int, default=1000, help="images to use (default: 1000)")
    command.add_argument("--keep", type=Path, metavar="FOLDER", help="keep atlases here, and reuse them")
    options = command.parse_args()
    if unknown := {*options.parts} - {*PARTS}:
        command.error(f"unknown part {unknown.pop()}; choose from {', '.join(PARTS)}")

    with TemporaryDirectory() as scratch:
        os.environ["NEURON_EXPLORER_HOME"] = f"{scratch}/home"  # nothing is cached from before
        import precompute
        from benchmarks import atlas, browser, cluster, feeding, opponent, probes, scale, sources, tour, users, words
        from precompute.images.sample import sample_folder

        images, parts = (options.images or sample_folder()).resolve(), options.parts or PARTS
        for model in options.model.split(","):
            out = (options.keep or Path(scratch)).resolve() / model.partition(".")[0]
            if "atlas" in parts:
                atlas.run(model, images, options.count, out)
            on_images = {"stages": atlas.stages, "scale": scale.run, "sources": sources.run, "cluster": cluster.run}
            for name, part in (on_images | {"feeding": feeding.run}).items():
                if name in parts:
                    part(model, images, options.count)
            if "indices" in parts:
                atlas.indices(model, images, options.count)
            on_atlases = {
                "probes": probes.run,
                "browser": browser.run,
                "users": users.run,
                "words": words.run,
                "tour": tour.run,
            }
            for name, on_atlas in on_atlases.items():
                if name in parts:
                    on_atlas(precompute.build(model, images, max_images=options.count, out=out, quiet=True))
        if "host" in parts:
            feeding.further_image(images, options.count)
        if "memory" in parts:
            scale.memory(options.count)
        if "opponent" in parts:
            opponent.run()
        if "describe" in parts:
            opponent.describe(images)


if __name__ == "__main__":
    main()
