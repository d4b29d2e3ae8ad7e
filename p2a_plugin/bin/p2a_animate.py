"""Draw a trajectory, predicted or recorded, as a side view of the mouth."""

import argparse
from collections.abc import Sequence
from pathlib import Path


def get_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("p2a animate", description=__doc__)
    add = parser.add_argument
    add("trajectory", type=Path, help="a CSV or EST file in mm, or a corpus's recording")
    add("--out", type=Path, help="an .html, .gif or .mp4 file (default: its name as .html, here)")
    add("--model", help="a packed model, for its speaker's palate")
    add("--speaker", help="one of that model's speakers (default: their average)")
    add("--labels", type=Path, help="default: a label file of the same name beside it")
    add("--tier", help="the TextGrid tier that holds the phones")
    add("--audio", type=Path, help="default: an audio file of the same name beside it")
    add("--channel", type=int, help="of the audio, counted from 1")
    add("--reference", type=Path, help="another trajectory, shown as a ghost")
    add("--speed", type=float, default=1.0, help="0.25 is slow motion")
    return parser


def main(cmd: Sequence[str] | None = None) -> None:
    args = get_parser().parse_args(cmd)
    from p2a_plugin.core.errors import UserError
    from p2a_plugin.formats.audio import AUDIO_SUFFIXES
    from p2a_plugin.formats.label_files import read_label_file
    from p2a_plugin.formats.packed import Packed
    from p2a_plugin.formats.simulated import is_marked
    from p2a_plugin.inference.input_files import Input
    from p2a_plugin.models.locate import locate
    from p2a_plugin.models.speakers import Speakers
    from p2a_plugin.pages.animation.scene import Scene, read_trajectory
    from p2a_plugin.pages.animation.write import write_animation
    from p2a_plugin.phonetics.measures import Anatomy
    from p2a_plugin.phonetics.timed_phones import to_frames

    name, trajectory = args.trajectory.stem, read_trajectory(args.trajectory)
    simulated, notes = is_marked(args.trajectory.parent), []
    if args.model:
        packed = Packed.read(locate(args.model))
        speakers = Speakers.from_json(packed.speaker, args.model)
        anatomy = speakers.mouth(args.speaker, args.model).anatomy
        simulated = simulated or bool(packed.config.get("simulated"))
    else:
        anatomy = Anatomy.fit(*trajectory)
        notes = ["Rough palate: it comes from this one utterance. --model gives a better one."]
    files = Input(name, args.trajectory, args.reference and args.reference.with_stem(name))
    labels = args.labels or files.beside(".TextGrid", ".lab", ".ctm")
    scene = Scene.of(
        name,
        ["Simulated: these movements are no real speaker's.", *notes] if simulated else notes,
        trajectory,
        anatomy,
        to_frames(read_label_file(labels, args.tier, name) if labels else [], len(trajectory[1])),
        (args.audio or files.beside(*AUDIO_SUFFIXES), args.channel),
        read_trajectory(args.reference) if args.reference else None,
    )
    if args.reference and scene.ghost is None:
        raise UserError(
            f"{args.reference}: has other coils than {args.trajectory}, or other coordinates."
        )
    write_animation(out := args.out or Path(f"{name}.html"), scene, args.speed)
    print(out)
